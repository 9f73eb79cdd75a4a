{{- range list "listen" "state_dir" "encrypted" }}
{{- if hasKey $.Values.config . }}
{{- fail (printf "config.%s is set by the chart. Remove it; see the values service and encrypted" .) }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "pinion.metadata" . | nindent 2 }}
data:
  pinion.yaml: |
    {{- include "pinion.config" . | nindent 4 }}
  {{- range $name, $content := .Values.files }}
  {{ quote $name }}: {{ toJson $content }}
  {{- end }}
