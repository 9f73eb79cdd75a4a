# yaml-language-server: $schema=/usr/share/pinion/pinion.schema.json
#
# pinion's configuration. A setting behind "#" without a space is an example: remove the "#" to use
# it. Run "pinion check" after a change. /usr/share/doc/pinion/configuration.md has every key.

# Started as root, pinion becomes this user once its ports are open.
user: pinion
state_dir: /var/lib/pinion

# By default only this host can ask. To serve a network, run "sudo pinion-lan" (see lan.md). It
# takes the "#" off this line, and off "admin" below.
#listen: ["0.0.0.0:53", "[::]:53"]

# Who may ask. "private" covers loopback and the address ranges of local networks.
#allow_clients: [private]

# Where queries go, encrypted. The presets quad9, cloudflare, google, adguard and nextdns:PROFILE use
# DoH and come with pins; quad9-dot, quad9-doq and quad9-h3 use DoT, DoQ and HTTP/3.
upstreams:
  - quad9
  - cloudflare
  # The names that only the router knows, in clear text:
  #- url: udp://192.168.1.1
  #  match_domains: [lan, 168.192.in-addr.arpa]

# To check signed answers, so that not even an upstream can forge them (see dnssec.md):
#dnssec:
#  validate: true

blocking:
  # Each is builtin, a catalogue name, a URL or a file.
  lists:
    - builtin
  # Single names to block, or with @@ to let through:
  #rules: ["ads.example.com", "@@||shop.example.com^"]

# Names on your own network:
#records: ["nas.home.arpa A 192.168.1.5"]

# The dashboard and metrics are at http://127.0.0.1:9153/. To reach them from a phone, use the
# next two lines and restart pinion. "sudo pinion login" then shows a QR code that signs you in.
#admin:
#  listen: 0.0.0.0:9153

# The latest queries are kept in memory. To keep a week of them on disk:
#query_log:
#  mode: disk
