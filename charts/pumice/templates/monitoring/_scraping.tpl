{{/*
The `annotations` by which Prometheus finds a service, if they belong on this kind of object: on only one, since most
installations scrape both. Beside what _metadata.tpl lists, it takes:
  metricsPort  the pods' port for /metrics
  on           pods or services
*/}}
{{- define "pumice.scrapeAnnotations" -}}
{{- $monitoring := .root.Values.monitoring }}
{{- $wanted := $monitoring.scrapeAnnotations | default (ternary "none" "pods" $monitoring.serviceMonitor.enabled) }}
{{- if and (eq $wanted .on) (include "pumice.servesMetrics" .) -}}
annotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: {{ quote .metricsPort }}
  prometheus.io/path: /metrics
{{- end }}
{{- end }}

{{/* Not empty if a service runs and serves metrics. Only the scheduler and the controllers have a switch for the latter. */}}
{{- define "pumice.servesMetrics" -}}
{{- $custom := .root.Values.custom }}
{{- if and (include "pumice.runs" .) (dig (print .prefix "_metrics_enable") true $custom) }}true{{ end }}
{{- end }}

{{/* The metadata of an object for the monitoring stack, from `root`, a `suffix` for its name, and its `own` values. */}}
{{- define "pumice.monitoringMetadata" -}}
name: {{ .root.Release.Name }}-{{ .suffix }}
namespace: {{ .own.namespace | default .root.Release.Namespace | quote }}
labels:
  {{- include "pumice.strings" (list .usualLabels (include "pumice.labels" .root | fromYaml) .own.labels) | nindent 2 }}
{{- end }}
