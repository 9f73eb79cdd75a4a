users:
  - {name: me, password: hunter2}
dns:
  bind_hosts: [0.0.0.0]
  port: 53
  ratelimit: 20
  upstream_dns:
    - "# At home"
    - quic://abc123.dns.nextdns.io
    - h3://doh.example/ask
    - "[/office.example/]10.2.0.1:5353 tcp://10.2.0.2"
    - "[/www.office.example/]#"
  upstream_mode: parallel
  cache_size: 4194304
  aaaa_disabled: true
  ipset: [a.example/set]
tls:
  enabled: true
  server_name: dns.house.example
  port_dns_over_tls: 853
  certificate_path: /srv/chain.pem
  private_key: hunter2
filters:
  - {enabled: true, url: "https://me:hunter2@lists.example/ads", name: "Ads, mostly"}
  - {enabled: false, url: "https://lists.example/games", name: Games}
user_rules:
  - "! Mine"
  - exact.example
  - "*.below.example"
  - "||tagged.example^$ctag=device_phone"
  - 10.1.0.8 lamp.example
filtering:
  filtering_enabled: true
  blocked_services:
    ids: [twitter, nothing_known]
  rewrites:
    - {domain: "*.lab.example", answer: 10.1.0.7}
clients:
  persistent:
    - name: Guests
      ids: [127.0.1.0/24]
      use_global_settings: false
      filtering_enabled: false
    - name: Landlady
      ids: [127.0.1.5]
      use_global_settings: true
    - name: Homework
      ids: [127.0.0.30, homework-pc]
      use_global_blocked_services: false
      blocked_services:
        ids: [roblox]
        schedule:
          time_zone: Local
          mon: {start: 16h, end: 18h30m}
          tue: {start: 16h, end: 18h30m}
          sun: {start: 0s, end: 24h}
schema_version: 29
