{{- include "pumice.defaults" . }}
{{- $custom := .Values.custom }}
{{- if $custom.dispatcher_enable }}
{{- $lease := "volcano-dispatcher" }}
{{- $flags := dict
  "install-namespace" .Release.Namespace
  "listen-address" ":8081"
  "leader-elect" true
  "leader-elect-resource-namespace" .Release.Namespace
  "leader-elect-resource-name" $lease
}}
{{- $service := dict
  "root" .
  "component" "dispatcher"
  "prefix" "dispatcher"
  "container" "dispatcher"
  "flags" $flags
  "requests" (dict "cpu" "100m" "memory" "256Mi")
  "ports" (dict "metrics" 8081)
  "metricsPort" 8081
  "ownName" $lease
}}
{{ include "pumice.rights" $service }}
---
{{ include "pumice.workload" $service }}
---
{{ include "pumice.service" $service }}
{{- end }}

{{- if $custom.dispatch_member_enable }}
---
# No pod runs as this account. A hub's dispatcher signs in with a token of it.
{{ include "pumice.rights" (dict "root" . "component" "dispatch-member" "prefix" "dispatch-member") }}
{{- end }}
