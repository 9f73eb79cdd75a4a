{{/* The settings that must agree with the pod's ports and mounts. */}}
{{- define "pinion.wiring" -}}
listen: ["0.0.0.0:5353", "[::]:5353"]
state_dir: /var/lib/pinion
admin:
  listen: ["0.0.0.0:9153", "[::]:9153"]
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
{{- with .Values.sharedState }}
{{- if .url }}
shared_state:
  url: {{ quote .url }}
  secret_file: /run/secrets/pinion-shared/secret
  {{- if .passwordSecret }}
  password_file: /run/secrets/pinion-store/{{ .passwordKey | default "password" }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* pinion.yaml. */}}
{{- define "pinion.config" -}}
{{- $config := mergeOverwrite (deepCopy .Values.config) (include "pinion.wiring" . | fromYaml) }}
{{- $_ := set $config "admin" (omit $config.admin "certificate" "key") }}
{{- with include "pinion.localUpstreams" . | fromYamlArray }}
{{- $_ := set $config "upstreams" (concat (include "pinion.ownUpstreams" $ | fromJsonArray) .) }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/*
The container's variables. The admin certificate goes here rather than in the ConfigMap, so that a pod
changes between HTTP and HTTPS only together with its probes.
*/}}
{{- define "pinion.env" -}}
{{- $env := deepCopy (.Values.env | default dict) }}
{{- range $key, $path := pick (.Values.config.admin | default dict) "certificate" "key" }}
{{- if $path }}
{{- $absolute := ternary $path (printf "/etc/pinion/%s" $path) (isAbs $path) }}
{{- $env = merge $env (dict (printf "PINION_ADMIN_%s" (upper $key)) $absolute) }}
{{- end }}
{{- end }}
{{- toJson $env }}
{{- end }}

{{- define "pinion.adminScheme" -}}
{{- if (include "pinion.env" . | fromJson).PINION_ADMIN_CERTIFICATE }}https{{ else }}http{{ end }}
{{- end }}
