{{- include "pumice.defaults" . }}
{{- $labels := include "pumice.labels" . | fromYaml }}
{{- $viewers := dict }}
{{- $editors := dict }}
{{- if .Values.userRoles.aggregate }}
  {{- $editors = dict "rbac.authorization.k8s.io/aggregate-to-edit" true "rbac.authorization.k8s.io/aggregate-to-admin" true }}
  {{- $viewers = merge (dict "rbac.authorization.k8s.io/aggregate-to-view" true) $editors }}
{{- end }}
{{- $submitted := dict
  "batch.volcano.sh" (list "jobs" "cronjobs" "volcanojobs")
  "flow.volcano.sh" (list "jobflows" "jobtemplates")
  "training.volcano.sh" (list "hyperjobs")
  "scheduling.volcano.sh" (list "podgroups")
  "bus.volcano.sh" (list "commands")
}}

{{- /* The editor may read too, since it is often bound on its own. */}}
{{- range $role, $aggregation := dict "viewer" $viewers "editor" $editors }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vcjob-{{ $role }}-role
  labels:
    {{- include "pumice.strings" (list $labels $aggregation $.Values.custom.aggregationRule_labels) | nindent 4 }}
rules:
  {{- range $group, $resources := $submitted }}
  - apiGroups: [{{ $group }}]
    resources: {{ toJson $resources }}
    verbs: [get, list, watch{{ if eq $role "editor" }}, create, update, patch, delete, deletecollection{{ end }}]
  {{- end }}
  - apiGroups: [batch.volcano.sh]
    resources: [jobs/status, cronjobs/status, volcanojobs/status]
    verbs: [get]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows/status, jobtemplates/status]
    verbs: [get]
  - apiGroups: [training.volcano.sh]
    resources: [hyperjobs/status]
    verbs: [get]
  - apiGroups: [config.volcano.sh]
    resources: [colocationconfigurations]
    verbs: [get, list, watch]
{{- end }}
---
# Queues and member clusters belong to no namespace, so only a ClusterRoleBinding makes this count.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vcqueue-viewer-role
  labels:
    {{- include "pumice.strings" (list $labels $viewers) | nindent 4 }}
rules:
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [get, list, watch]
  - apiGroups: [pumice.io]
    resources: [memberclusters]
    verbs: [get, list, watch]
