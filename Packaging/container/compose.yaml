# A DNS server for a local network. From this folder:
#
#   LAN_ADDRESS=192.168.1.2 docker compose up --detach --build
#
# LAN_ADDRESS is this host's address on that network. Publishing on it alone leaves systemd-resolved
# its port, and keeps pinion off other interfaces: published ports pass by the host's firewall.
name: pinion

services:
  pinion:
    build: ../..
    image: pinion
    restart: unless-stopped
    ports:
      - "${LAN_ADDRESS:?set it to the address of this host on the local network}:53:53/udp"
      - "${LAN_ADDRESS}:53:53/tcp"
      - "${LAN_ADDRESS}:9153:9153/tcp"
    environment:
      PINION_UPSTREAMS: quad9,cloudflare
      PINION_BLOCKING_LISTS: builtin
      TZ: ${TZ:-UTC}
    volumes:
      - state:/var/lib/pinion
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    sysctls:
      net.ipv4.ip_unprivileged_port_start: 0

volumes:
  state:
