# Two wards, TLS on every link, and a remote reader on a thin line.
ae_title: LUSNODE
host: 0.0.0.0
port: 2762
data_dir: /var/lib/lusnode
mode: shadow  # `live` once the trial period is over

tls:
  certificate: tls/node.crt
  key: tls/node.key
  ca: tls/hospital-ca.crt  # every sender must show a certificate signed by this

senders:
  - ae_title: US_ED1
    host: 192.0.2.21
    port: 2762  # where it listens for storage commitment reports
    tls: &hospital
      ca: tls/hospital-ca.crt
      certificate: tls/node.crt
      key: tls/node.key
  - ae_title: US_ICU
    host: 198.51.100.0/24  # a cart that roams on Wi-Fi
    destinations: [pacs]

destinations:
  - name: pacs
    ae_title: PACS
    host: pacs.example.org
    port: 2762
    tls: *hospital
    storage_commitment: true
  - name: remote
    url: https://reading.example.org/dicom-web
    token: {file: secrets/remote.token}
    send: [summary, seg, report]

retention:
  delivered_days: 30

limits:
  min_free_disk: 20 GB
