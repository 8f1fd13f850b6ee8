{{/* The labels of every object but the CRDs, from the root context. */}}
{{- define "pumice.labels" -}}
{{- $own := dict "app.kubernetes.io/name" "pumice" "app.kubernetes.io/instance" .Release.Name }}
{{- include "pumice.strings" (list .Values.custom.common_labels $own) }}
{{- end }}

{{/*
The templates below, and those in _workload.tpl and _rights.tpl, take a service, which is a map of:
  root       the root context
  component  such as scheduler or controllers: its program is pumice-COMPONENT
  prefix     what its values start with, which is also the end of Volcano's `app` label
*/}}

{{- define "pumice.name" -}}
{{ .root.Release.Name }}-{{ .component }}
{{- end }}

{{/* Exactly Volcano's, since a Deployment's selector cannot change in an upgrade. Its agent goes by `name` instead. */}}
{{- define "pumice.selector" -}}
app: volcano-{{ .prefix }}
{{- end }}

{{/* A service's labels. `extra` adds the user's, which cannot replace ours. */}}
{{- define "pumice.serviceLabels" -}}
{{- $own := include "pumice.selector" . | fromYaml }}
{{- $_ := set $own "app.kubernetes.io/name" "pumice" }}
{{- $_ := set $own "app.kubernetes.io/instance" .root.Release.Name }}
{{- $_ := set $own "app.kubernetes.io/component" .component }}
{{- include "pumice.strings" (list .root.Values.custom.common_labels .extra $own) }}
{{- end }}

{{/* The metadata of a service's object in the release's namespace. `suffix` is added to its name. */}}
{{- define "pumice.metadata" -}}
name: {{ include "pumice.name" . }}{{ .suffix }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "pumice.serviceLabels" . | nindent 2 }}
{{- end }}
