{{- if not .Values.admin.tokenSecret }}
{{- $name := include "pinion.tokenSecret" . }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace $name -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "pinion.labels" . | nindent 4 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 43 | b64enc) $existing | quote }}
{{- end }}
