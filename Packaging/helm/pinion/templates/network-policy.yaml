{{- with .Values.networkPolicy }}
{{- if .enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "pinion.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "pinion.selector" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {port: 5353, protocol: UDP}
        - {port: 5353, protocol: TCP}
        {{- if $.Values.encrypted.name }}
        - {port: 8853, protocol: TCP}
        - {port: 8443, protocol: TCP}
        {{- end }}
      {{- with .clients }}
      from: {{ toJson . }}
      {{- end }}
    {{- /* A rule with an empty "from" would admit everyone. */}}
    {{- with .adminClients }}
    - ports:
        - {port: 9153, protocol: TCP}
      from: {{ toJson . }}
    {{- end }}
  egress:
    - ports:
        {{- /* UDP on 443 and 853 is QUIC. */}}
        {{- range list 53 443 853 }}
        - {port: {{ . }}, protocol: UDP}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
        {{- with (include "pinion.config" $ | fromYaml).shared_state }}
        - {port: {{ regexFind ":[0-9]+$" (urlParse .url).host | trimPrefix ":" | default 6379 }}, protocol: TCP}
        {{- end }}
    {{- range .egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
