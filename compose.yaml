# A node and an Orthanc PACS, to try on one machine. See docs/admin.md.
name: lusnode

services:
  lusnode:
    build: .
    restart: unless-stopped
    stop_grace_period: 30s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # gpus: all
    environment:
      LUSNODE_CONFIG: /etc/lusnode/compose.yaml
    ports:
      - 127.0.0.1:11112:11112
      - 127.0.0.1:11180:11180
    volumes:
      # The folder, because a mounted file goes stale when an editor replaces it.
      - ./config:/etc/lusnode:ro
      - lusnode:/data
    depends_on: [orthanc]

  orthanc:
    image: orthancteam/orthanc
    restart: unless-stopped
    environment:
      DICOM_WEB_PLUGIN_ENABLED: "true"
      ORTHANC__REGISTERED_USERS: '{"admin": "${ORTHANC_PASSWORD:?choose a password for Orthanc}"}'
    ports:
      - 127.0.0.1:8042:8042
    volumes:
      - orthanc:/var/lib/orthanc/db

volumes:
  lusnode:
  orthanc:

networks:
  default:
    ipam:
      config:
        - {subnet: 172.29.117.0/24, gateway: 172.29.117.1}
