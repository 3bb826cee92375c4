# Several machines: `lusnode serve` on one and `lusnode worker` on the rest, all with this file.
host: 0.0.0.0
data_dir: /mnt/lusnode  # shared, and writable by the same user on every machine
database: {env: LUSNODE_DATABASE}  # postgresql://USER:PASSWORD@HOST/DATABASE
senders:
  - {ae_title: US_ED1, host: 192.0.2.21}
destinations:
  - {name: pacs, ae_title: PACS, host: 192.0.2.10, port: 4242}
