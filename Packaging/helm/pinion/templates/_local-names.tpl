{{/* A setting that is a list or a single item, as a list. */}}
{{- define "pinion.list" -}}
{{- ternary . (compact (list .)) (kindIs "slice" .) | toJson }}
{{- end }}

{{/* config.upstreams, or else pinion's defaults. */}}
{{- define "pinion.ownUpstreams" -}}
{{- include "pinion.list" (.Values.config.upstreams | default (list "quad9" "cloudflare")) }}
{{- end }}

{{/*
Not empty if the chart routes the cluster's and the cloud's names. It then gives the pod the node's
resolv.conf, which would change the meaning of a "url: network" in config.upstreams.
*/}}
{{- define "pinion.routesLocalNames" -}}
{{- $enabled := toString (.Values.localNames).enabled }}
{{- $routes := or (eq $enabled "true") (and (eq $enabled "auto") (eq .Values.service.type "ClusterIP")) }}
{{- range include "pinion.ownUpstreams" . | fromJsonArray }}
{{- if and (kindIs "map" .) (eq (toString .url) "network") }}{{ $routes = false }}{{ end }}
{{- end }}
{{- if $routes }}true{{ end }}
{{- end }}

{{/* Those of `domains` that `config` gives no upstream of its own. */}}
{{- define "pinion.unclaimedDomains" -}}
{{- $claimed := compact (list .root.Values.config.local_domain) }}
{{- range include "pinion.ownUpstreams" .root | fromJsonArray }}
{{- if kindIs "map" . }}
{{- $claimed = concat $claimed (include "pinion.list" (.match_domains | default list) | fromJsonArray) }}
{{- end }}
{{- end }}
{{- $domains := .domains | default list }}
{{- range $claimed }}{{ $domains = without $domains (toString . | lower | trimAll "*.") }}{{ end }}
{{- toJson $domains }}
{{- end }}

{{/*
The cluster's domains that the chart has to route. If it routes none by its own choice, that leaves the
name of a store in the cluster, which pinion could not find otherwise.
*/}}
{{- define "pinion.clusterDomains" -}}
{{- $unclaimed := include "pinion.unclaimedDomains" (dict "root" . "domains" (.Values.localNames).clusterDomains) | fromJsonArray }}
{{- $domains := list }}
{{- if include "pinion.routesLocalNames" . }}
{{- $domains = $unclaimed }}
{{- else if eq (toString (.Values.localNames).enabled) "auto" }}
{{- $store := (urlParse ((.Values.sharedState).url | default "")).hostname | lower | trimSuffix "." }}
{{- range $unclaimed }}
{{- if hasSuffix (printf ".%s" .) $store }}{{ $domains = list $store }}{{ end }}
{{- end }}
{{- end }}
{{- toJson $domains }}
{{- end }}

{{/* The address of the cluster's DNS. Empty if it is not given and Helm cannot ask the cluster. */}}
{{- define "pinion.clusterDNS" -}}
{{- with .Values.localNames.clusterDNS }}{{ . }}
{{- else }}{{ dig "spec" "clusterIP" "" (lookup "v1" "Service" "kube-system" "kube-dns") }}
{{- end }}
{{- end }}

{{/*
The upstreams for the cluster's and the cloud's names. The cloud's go to the node's resolver and not to
the cluster's DNS, which may forward them to pinion. Neither is served stale: by then, the address may
belong to another pod or machine.
*/}}
{{- define "pinion.localUpstreams" -}}
{{- $clusterDomains := include "pinion.clusterDomains" . | fromJsonArray }}
{{- if $clusterDomains }}
{{- with include "pinion.clusterDNS" . }}
- name: chart-cluster
  url: udp://{{ ternary (printf "[%s]" .) . (contains ":" .) }}
  match_domains: {{ toJson $clusterDomains }}
  serve_stale: false
{{- end }}
{{- end }}
{{- if include "pinion.routesLocalNames" . }}
{{- $nodeDomains := .Values.localNames.nodeDomains | default list }}
{{- range $clusterDomains }}{{ $nodeDomains = without $nodeDomains . }}{{ end }}
{{- with include "pinion.unclaimedDomains" (dict "root" . "domains" $nodeDomains) | fromJsonArray }}
- name: chart-node
  url: network
  match_domains: {{ toJson . }}
  serve_stale: false
{{- end }}
{{- end }}
{{- end }}
