{{/*
A service's account and roles. Beside what _metadata.tpl lists, it takes `ownName`: the name of the Lease, Secret or
ConfigMap that it keeps in the release's namespace. Without one, it gets no rights there.
*/}}
{{- define "pumice.rights" -}}
{{- $rights := index (.root.Files.Get "generated/rights.yaml" | fromYaml) .component -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "pumice.metadata" . | nindent 2 }}
---
{{ include "pumice.role" (merge (dict "kind" "ClusterRole" "rules" $rights.cluster) .) }}
{{- if .ownName }}
{{- range $rights.namespace }}
  {{- if has "OWN_NAME" (.resourceNames | default list) }}
    {{- $_ := set . "resourceNames" (list $.ownName) }}
  {{- end }}
{{- end }}
---
{{ include "pumice.role" (merge (dict "kind" "Role" "rules" $rights.namespace) .) }}
{{- end }}
{{- end }}

{{/* A Role or ClusterRole with its binding. */}}
{{- define "pumice.role" -}}
{{- $metadata := include "pumice.metadata" . | fromYaml }}
{{- if eq .kind "ClusterRole" }}
  {{- $metadata = omit $metadata "namespace" }}
{{- end -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  {{- set $metadata "name" (print $metadata.name "-role") | toYaml | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ include "pumice.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "pumice.name" . }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
