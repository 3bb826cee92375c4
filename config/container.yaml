# What the image runs until a file is mounted on /etc/lusnode/node.yaml. It has no `senders`,
# so it cannot be reached from outside its container.
data_dir: /data
destinations:
  - {name: archive, folder: /data/archive}
