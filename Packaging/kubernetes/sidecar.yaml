# A pod that sends its DNS through pinion, with cluster names still working. Needs Kubernetes 1.29.
# Change the lines marked CHANGE; docs/sidecar.md explains them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pinion-sidecar
data:
  pinion.yaml: |
    listen: ["127.0.0.1:53"]
    upstreams:
      - quad9
      - cloudflare
      - name: cluster
        url: udp://10.96.0.10  # CHANGE to the address of your cluster's DNS service
        match_domains:
          - cluster.local
          - 10.in-addr.arpa  # CHANGE if your pods or services are outside 10.0.0.0/8
          - internal  # The clouds' names, which the cluster's DNS passes on to the node's resolver
          - internal.cloudapp.net
          - oraclevcn.com
        serve_stale: false  # An old address may belong to another pod by now.
    readiness: lists  # The containers below start once pinion has every list.
    blocking:
      response: nxdomain  # With 0.0.0.0 for an answer, the application would connect to its own pod.
    cache:
      size: 2MiB
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: example
spec:
  selector:
    matchLabels: {app: example}
  template:
    metadata:
      labels: {app: example}
    spec:
      dnsPolicy: None
      dnsConfig:
        nameservers: [127.0.0.1]
        # With dnsPolicy None, the search list that kubelet would write has to be restated.
        searches:
          - default.svc.cluster.local  # CHANGE to this pod's namespace
          - svc.cluster.local
          - cluster.local
        options:
          - {name: ndots, value: "5"}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        # resolv.conf cannot name a port, and this lets an unprivileged user have port 53.
        sysctls:
          - {name: net.ipv4.ip_unprivileged_port_start, value: "0"}
      initContainers:
        - name: pinion
          image: pinion:0.2.0  # CHANGE to where you pushed the image; add @sha256:… to fix it
          # Makes it a sidecar: ready before the containers below start, and stopped after them.
          restartPolicy: Always
          # Kubelet's HTTP probes cannot reach the pod's loopback, so these run inside.
          startupProbe:
            exec: {command: [pinion, health]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            exec: {command: [pinion, health]}
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 64Mi}
          securityContext:
            # Any user but root will do. Remove both lines where the cluster chooses.
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The whole folder, because a subPath mount never sees a changed ConfigMap.
            - {name: pinion-configuration, mountPath: /etc/pinion, readOnly: true}
            - {name: pinion-state, mountPath: /var/lib/pinion}
      containers:
        - name: application  # CHANGE to your own container
          image: busybox:1.37
          command: [sleep, infinity]
          securityContext:
            runAsUser: 1000
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: pinion-configuration
          configMap: {name: pinion-sidecar}
        - name: pinion-state
          emptyDir: {}
