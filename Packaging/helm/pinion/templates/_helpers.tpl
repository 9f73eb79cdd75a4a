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

{{- define "pinion.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* "helm upgrade --reuse-values" does not bring in the defaults of values that are newer than the release. */}}
{{- define "pinion.podSecurityContext" -}}
{{- $user := dict "runAsUser" 65532 "runAsGroup" 65532 "fsGroup" 65532 }}
{{- if hasKey .Values "podSecurityContext" }}{{ $user = .Values.podSecurityContext | default dict }}{{ end }}
{{- mergeOverwrite (dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault")) $user | toYaml }}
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
{{- with .Values.sharedState }}
{{- if .url }}
pinion-shared: {{ required "sharedState.url needs sharedState.secret, a Secret with 32 random bytes or more under the key secret" .secret | quote }}
{{- with .passwordSecret }}
pinion-store: {{ quote . }}
{{- end }}
{{- end }}
{{- end }}
{{- range .Values.secrets }}
pinion/{{ . }}: {{ quote . }}
{{- end }}
{{- end }}
