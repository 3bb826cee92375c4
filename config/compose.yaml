# The node of ../compose.yaml, which publishes its ports on the host's loopback only.
host: 0.0.0.0
data_dir: /data
senders:
  # Docker shows the host's connections as coming from the gateway of the compose network.
  - {ae_title: US_ED1, host: 172.29.117.1}
destinations:
  - {name: orthanc, ae_title: ORTHANC, host: orthanc, port: 4242}
console:
  host: 0.0.0.0
