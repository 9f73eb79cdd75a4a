image:
  repository: pinion  # Where you pushed the image that `make image` builds.
  tag: ""             # The chart's appVersion when empty.
  pullPolicy: IfNotPresent
  pullSecrets: []     # Names of Secrets.

replicas: 2

# pinion.yaml. Running pods reload it. The chart itself sets listen, state_dir, admin.listen,
# admin.token_file and encrypted.
config:
  upstreams: [quad9, cloudflare]
  log: {format: json}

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

env: {}               # For example TZ, for schedules.
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
