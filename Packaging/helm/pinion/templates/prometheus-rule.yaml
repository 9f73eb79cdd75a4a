{{- if (.Values.prometheusRule).enabled }}
{{- if not .Values.serviceMonitor.enabled }}
{{- fail "prometheusRule needs serviceMonitor.enabled, which gives the metrics the labels that its rules select" }}
{{- end }}
{{- $scope := printf "namespace=%q,service=\"%s-admin\"" .Release.Namespace (include "pinion.name" .) -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "pinion.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: pinion
      rules:
        {{- /* The project's rules, each narrowed to this release's pods. */}}
        {{- range (first (.Files.Get "alerts.yaml" | fromYaml).groups).rules }}
        {{- $matchers := $scope }}
        {{- if eq .alert "PinionAllUpstreamsDown" }}
        {{- /* The cluster's DNS stays up when the internet is gone. */}}
        {{- $matchers = printf "%s,upstream!~\"chart-(cluster|node)\"" $scope }}
        {{- end }}
        {{- $expr := regexReplaceAll `\b(up|pinion_\w+)\b(\{([^}]*)\})?` .expr (printf "${1}{%s,${3}}" $matchers) }}
        - {{ set . "expr" (replace ",}" "}" $expr) | toYaml | nindent 10 | trim }}
        {{- end }}
        - alert: PinionNoReplicas
          expr: absent(up{ {{- $scope -}} } == 1)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No pod of {{ include "pinion.name" . }} in {{ .Release.Namespace }} can be scraped. Check that it has any.
{{- end }}
