{{- include "pumice.defaults" . }}
{{- $custom := .Values.custom }}
{{- if $custom.dashboard_enable }}
{{- $name := print .Release.Name "-dashboard" }}
{{- $inNamespace := printf "%s.%s" $name .Release.Namespace }}
{{- $hosts := list $name $inNamespace (print $inNamespace ".svc") (print $inNamespace ".svc.cluster.local") }}
{{- $flags := dict
  "web-address" ":8080"
  "allowed-host" (concat $hosts ($custom.dashboard_allowed_hosts | default list) | join ",")
  "read-only" $custom.dashboard_read_only
}}
{{- $mounts := list }}
{{- with $custom.dashboard_tls_secret }}
  {{- $mounts = list (dict "name" "tls" "mountPath" "/dashboard.local.config/tls" "secret" (dict "secretName" .)) }}
  {{- $_ := set $flags "tls-cert-file" "/dashboard.local.config/tls/tls.crt" }}
  {{- $_ := set $flags "tls-private-key-file" "/dashboard.local.config/tls/tls.key" }}
{{- end }}
{{- $service := dict
  "root" .
  "component" "dashboard"
  "prefix" "dashboard"
  "container" "dashboard"
  "auxiliary" true
  "flags" $flags
  "requests" (dict "cpu" "100m" "memory" "256Mi")
  "ports" (dict "web" 8080)
  "mounts" $mounts
  "metricsPort" 11251
  "web" (dict "name" (ternary "http" "https" (empty $mounts)) "port" $custom.dashboard_service_port "targetPort" 8080)
}}
{{ include "pumice.rights" $service }}
---
{{ include "pumice.workload" $service }}
---
{{ include "pumice.service" $service }}
{{- end }}
