listen_addresses: [127.0.0.1@8053, "0::1@8053"]
dns_transport_list: [GETDNS_TRANSPORT_TLS]
tls_authentication: GETDNS_AUTHENTICATION_REQUIRED
round_robin_upstreams: 1
idle_timeout: 10000
upstream_recursive_servers:
  - {address_data: 1.1.1.2, tls_auth_name: security.cloudflare-dns.com}
  - {address_data: 198.51.100.1, tls_auth_name: dot.example}
  - {address_data: "2001:db8::1", tls_auth_name: dot.example}
