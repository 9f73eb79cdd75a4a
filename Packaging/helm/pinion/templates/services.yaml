apiVersion: v1
kind: Service
metadata: {{- include "pinion.metadata" . | nindent 2 }}
  {{- with .Values.service }}
  annotations: {{ toJson .annotations }}
spec:
  type: {{ .type }}
  {{- with .clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  {{- with .ipFamilyPolicy }}
  ipFamilyPolicy: {{ . }}
  {{- end }}
  {{- if ne .type "ClusterIP" }}
  externalTrafficPolicy: {{ .externalTrafficPolicy }}
  {{- end }}
  {{- with .loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector: {{- include "pinion.selector" . | nindent 4 }}
  ports:
    - {name: dns, port: 53, targetPort: dns, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: dns-tcp, protocol: TCP}
    {{- if .Values.encrypted.name }}
    - {name: dot, port: 853, targetPort: dot, protocol: TCP}
    - {name: doh, port: 443, targetPort: doh, protocol: TCP}
    {{- end }}
---
# Apart from the one above, so that a load balancer never exposes the API. Headless, because each
# replica has its own metrics and log.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "pinion.name" . }}-admin
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "pinion.labels" . | nindent 4 }}
    app.kubernetes.io/component: admin
spec:
  clusterIP: None
  selector: {{- include "pinion.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 9153, targetPort: admin, protocol: TCP}
