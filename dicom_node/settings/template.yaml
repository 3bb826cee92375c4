# Settings of a lusnode. After an edit, run `lusnode check`.
# A commented-out line shows the default, or an example where there is none.
# Paths start at this file. A secret is written {env: VARIABLE} or {file: PATH}.

ae_title: LUSNODE
host: 127.0.0.1   # 0.0.0.0 for every interface, which needs `senders`
port: 11112
data_dir: ./data  # holds patient data: keep it on an encrypted disk

# `shadow` forwards the originals and shows results in the console only: use it for a trial.
mode: live

# Who may send. Without this list the node listens on loopback only.
# senders:
#   - ae_title: US_ED1
#     host: 192.0.2.21           # an address, a host name, or a network such as 192.0.2.0/24
#     destinations: [archive]    # all of them if left out

# Where originals and results go. Senders and destinations can be edited while the node runs.
destinations:
  - name: archive
    folder: ./archive            # only ever grows: remove this entry once a PACS is listed
#   - name: pacs                 # C-STORE
#     ae_title: PACS
#     host: 192.0.2.10
#     port: 4242
#     send: [original, summary, overlay, seg, report]
#   - name: cloud                # DICOMweb
#     url: https://pacs.example.org/dicom-web
#     token: {env: CLOUD_TOKEN}
#     send: [summary, seg, report]

# model: ./my-model              # a bundle from `lusnode train` or `adapt`; else the shipped one
# device: auto                   # CUDA if there is a GPU, else the CPU

# summary:
#   percent: 20                  # of a loop's frames, at most
#   run_seconds: 0.25            # key frames come in runs this long

# exam:
#   quiet_seconds: 120           # then a study of several loops gets its exam report

# retention:
#   delivered_days: 7            # what is not yet delivered is never deleted

# console:
#   host: 127.0.0.1
#   port: 11180
#   token: {env: LUSNODE_TOKEN}  # else one is made, in the data folder's console.token
