upstreams:
  strategy: strict
  groups:
    default: ["tcp-tls:10.3.0.1:8853#dot.example", "https://cloudflare-dns.com/dns-query"]
    laptop*: [10.3.0.2]
customDNS:
  mapping:
    lab.example: 10.1.0.7
blocking:
  denylists:
    ads:
      - https://lists.example/ads
      - |
        exact.example
        10.9.9.9 hosts.example
    games: [https://lists.example/games]
  allowlists:
    school:
      - |
        *.school.example
  clientGroupsBlock:
    default: [ads]
    127.0.1.0/24: [games]
    127.0.1.5: [ads]
    127.0.0.40: [school]
redis:
  address: 10.3.0.9:6379
  password: hunter2
