{{/* Cut short enough to leave room for "-admin" within a name's 63 characters. */}}
{{- define "pinion.name" -}}
{{- ternary .Release.Name (printf "%s-pinion" .Release.Name) (contains "pinion" .Release.Name) | trunc 57 | trimSuffix "-" -}}
{{- end }}

{{- define "pinion.selector" -}}
app.kubernetes.io/name: pinion
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "pinion.labels" -}}
{{ include "pinion.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "pinion.metadata" -}}
name: {{ include "pinion.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "pinion.labels" . | nindent 2 }}
{{- end }}

{{- define "pinion.tokenSecret" -}}
{{- .Values.admin.tokenSecret | default (printf "%s-token" (include "pinion.name" .)) -}}
{{- end }}

{{/* The settings that must agree with the pod's ports and mounts. */}}
{{- define "pinion.wiring" -}}
listen: ["0.0.0.0:5353", "[::]:5353"]
state_dir: /var/lib/pinion
admin:
  listen: 0.0.0.0:9153
  token_file: /run/secrets/pinion-token/token
{{- with .Values.encrypted }}
{{- if .name }}
encrypted:
  name: {{ .name | quote }}
  certificate: /run/secrets/pinion-tls/tls.crt
  key: /run/secrets/pinion-tls/tls.key
  dot: ["0.0.0.0:8853", "[::]:8853"]
  doh: ["0.0.0.0:8443", "[::]:8443"]
  {{- if .clientCASecret }}
  client_ca_file: /run/secrets/pinion-client-ca/ca.crt
  {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Each Secret that is mounted, by its folder under /run/secrets. */}}
{{- define "pinion.secrets" -}}
pinion-token: {{ include "pinion.tokenSecret" . | quote }}
{{- with .Values.encrypted }}
{{- if .name }}
pinion-tls: {{ required "encrypted.name needs encrypted.tlsSecret, a Secret with its certificate and key" .tlsSecret | quote }}
{{- with .clientCASecret }}
pinion-client-ca: {{ quote . }}
{{- end }}
{{- end }}
{{- end }}
{{- range .Values.secrets }}
pinion/{{ . }}: {{ quote . }}
{{- end }}
{{- end }}
