# One sender and one PACS, both on this machine.
ae_title: LUSNODE
host: 127.0.0.1
port: 11112
data_dir: ./data  # relative to this file
senders:
  - {ae_title: US_ED1, host: 127.0.0.1}
destinations:
  - {name: pacs, ae_title: PACS, host: 127.0.0.1, port: 4242}
