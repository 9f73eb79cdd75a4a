{{- $secrets := include "pinion.secrets" . | fromYaml -}}
{{- $scheme := include "pinion.adminScheme" . | upper -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "pinion.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "pinion.selector" . | nindent 6 }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {{- include "pinion.labels" . | nindent 8 }}
      annotations:
        # Only what a reload cannot apply, so that other changes keep the pods and their caches.
        checksum/restart: {{ list (include "pinion.wiring" .) .Values.config.threads | toJson | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # A Service named pinion-admin would inject PINION_ADMIN_PORT and others like it.
      enableServiceLinks: false
      {{- if include "pinion.routesLocalNames" . }}
      # Gives the pod the node's resolv.conf, where pinion finds the resolver for the cloud's names.
      dnsPolicy: Default
      {{- end }}
      securityContext: {{- include "pinion.podSecurityContext" . | nindent 8 }}
      containers:
        - name: pinion
          image: {{ include "pinion.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- with include "pinion.env" . | fromJson }}
          env:
            {{- range $name, $value := . }}
            - {name: {{ quote $name }}, value: {{ quote $value }}}
            {{- end }}
          {{- end }}
          ports:
            - {name: dns, containerPort: 5353, protocol: UDP}
            - {name: dns-tcp, containerPort: 5353, protocol: TCP}
            - {name: admin, containerPort: 9153, protocol: TCP}
            {{- if .Values.encrypted.name }}
            - {name: dot, containerPort: 8853, protocol: TCP}
            - {name: doh, containerPort: 8443, protocol: TCP}
            {{- end }}
          # Not /readyz, because restarting a pod that waits for a list would not help it.
          startupProbe:
            httpGet: {path: /healthz, port: admin, scheme: {{ $scheme }}}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: admin, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin, scheme: {{ $scheme }}}
            timeoutSeconds: 3
          lifecycle:
            # Goes on answering until every node has taken this pod out of the Service.
            preStop:
              sleep: {seconds: 10}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: configuration, mountPath: /etc/pinion, readOnly: true}
            - {name: state, mountPath: /var/lib/pinion}
            {{- range $folder, $_ := $secrets }}
            - {name: secret-{{ sha256sum $folder | trunc 8 }}, mountPath: /run/secrets/{{ $folder }}, readOnly: true}
            {{- end }}
      volumes:
        - name: configuration
          configMap: {name: {{ include "pinion.name" . }}}
        - name: state
          emptyDir: {}
        {{- range $folder, $secret := $secrets }}
        - name: secret-{{ sha256sum $folder | trunc 8 }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 288}  # 0440
        {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "pinion.selector" . | nindent 14 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
