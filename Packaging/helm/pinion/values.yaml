image:
  repository: pinion  # Where you pushed the image that `make image` builds.
  tag: ""             # The chart's appVersion when empty.
  digest: ""          # sha256:…, which then decides instead of the tag.
  pullPolicy: IfNotPresent
  pullSecrets: []     # Names of Secrets.

replicas: 2

# pinion.yaml. Running pods reload it. The chart itself sets listen, state_dir, admin.listen,
# admin.token_file and encrypted.
config:
  upstreams: [quad9, cloudflare]
  readiness: lists    # A new pod gets no queries until it has every list and the shared rules.
  blocking:
    response: nxdomain  # With 0.0.0.0 for an answer, a pod would connect to itself.
  log: {format: json}

# Names that no public resolver knows. They go in clear text, and are never served stale. A domain that
# config.upstreams lists stays with that upstream.
localNames:
  enabled: auto       # Or true or false. auto is true for a ClusterIP Service, which outsiders cannot ask.
  # The address of the cluster's DNS. When empty, the chart reads the Service kube-system/kube-dns. Set
  # it if you may not read that, or if your tool uses `helm template`.
  clusterDNS: ""
  clusterDomains: [cluster.local]
  # These go to the resolver that the node uses: the clouds' zones, and private addresses' reverse zones.
  nodeDomains: [
    internal, internal.cloudapp.net, oraclevcn.com, 10.in-addr.arpa, 168.192.in-addr.arpa, d.f.ip6.arpa,
    16.172.in-addr.arpa, 17.172.in-addr.arpa, 18.172.in-addr.arpa, 19.172.in-addr.arpa,
    20.172.in-addr.arpa, 21.172.in-addr.arpa, 22.172.in-addr.arpa, 23.172.in-addr.arpa,
    24.172.in-addr.arpa, 25.172.in-addr.arpa, 26.172.in-addr.arpa, 27.172.in-addr.arpa,
    28.172.in-addr.arpa, 29.172.in-addr.arpa, 30.172.in-addr.arpa, 31.172.in-addr.arpa]

# Shares pauses, manual rules and edits among the replicas once `url` is set. Further keys, such as
# username and ca_file, go in config.shared_state.
sharedState:
  url: ""             # Of a Redis or Valkey that you run.
  secret: ""          # An existing Secret with 32 random bytes or more under the key "secret".
  passwordSecret: ""  # An existing Secret with the store's password,
  passwordKey: password  # under this key.

# Further files beside pinion.yaml, such as lists and CA certificates, by name. Together they must
# fit a ConfigMap's 1 MiB; subscribe to larger lists by URL.
files: {}

# Names of existing Secrets, such as client identities. Each appears as /run/secrets/pinion/NAME/.
secrets: []

admin:
  # An existing Secret with the API's token under the key "token". When empty, the chart makes one
  # and keeps it across upgrades. Tools that use `helm template` cannot keep it, so set this there.
  tokenSecret: ""

# Serves DoT on port 853 and DoH on port 443 once `name` is set.
encrypted:
  name: ""            # The host name that clients use.
  tlsSecret: ""       # A kubernetes.io/tls Secret for that name.
  clientCASecret: ""  # A Secret with ca.crt. Clients must then show a certificate that it issued.

service:
  type: ClusterIP
  clusterIP: ""       # Fix it, to name it in a pod's dnsConfig.
  ipFamilyPolicy: ""  # PreferDualStack gives it an address of each family.
  # For the other types. With Cluster, every client seems to be a node, and so passes allow_clients.
  externalTrafficPolicy: Local
  loadBalancerSourceRanges: []
  annotations: {}

resources:
  requests: {cpu: 50m, memory: 48Mi}
  limits: {memory: 64Mi}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  targetCPU: 500m     # For each pod. One event loop can use one processor.

serviceMonitor:       # Needs the Prometheus Operator.
  enabled: false
  interval: 30s
  labels: {}
  tlsConfig: {}       # How Prometheus checks config.admin.certificate.

prometheusRule:       # pinion's alerts, for this release's pods. Needs serviceMonitor.
  enabled: false
  labels: {}

networkPolicy:
  enabled: false
  clients: []         # NetworkPolicy peers that may ask. When empty, everyone.
  # Peers that may reach the metrics, the API and the dashboard. When empty, nobody.
  adminClients:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  egress: []          # Further rules. Ports 53, 443, 853 and that of the store are open.

# Any user but root will do. Set each to null where the cluster chooses, as OpenShift does.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

env: {}               # For example TZ, for schedules.
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
