{{/* Takes the kind, its plural, group, version and scope, "status" if it has that subresource, and short names. */}}
{{- define "crd" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ index . 1 }}.{{ index . 2 }}.volcano.sh
  annotations: {controller-gen.kubebuilder.io/version: stand-in}
spec:
  group: {{ index . 2 }}.volcano.sh
  scope: {{ index . 4 }}
  names: {kind: {{ index . 0 }}, plural: {{ index . 1 }}, shortNames: {{ slice . 6 | toJson }}}
  versions:
    - name: {{ index . 3 }}
      served: true
      storage: true
      subresources: { {{- if index . 5 }}status: {}{{ end -}} }
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}

{{/* An account with a role of `kind` for some `resources` of a `group`. Takes `root` and `name`, and a hook's `marks`. */}}
{{- define "account" }}
{{- $name := printf "%s-%s" .root.Release.Name .name }}
{{- $shared := dict "annotations" (.marks | default dict) }}
{{- $namespaced := merge (dict "namespace" .root.Release.Namespace) $shared }}
{{- $scope := ternary $namespaced $shared (eq .kind "Role") }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ merge (dict "name" $name) $namespaced | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata: {{ merge (dict "name" $name) $scope | toJson }}
rules:
  - {apiGroups: [{{ quote .group }}], resources: [{{ .resources }}], verbs: [get, create, update, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata: {{ merge (dict "name" (print $name "-role")) $scope | toJson }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .root.Release.Namespace }}}
{{- end }}

{{/* Up to the pod's containers. Takes `root`, `name` and the label `app`. */}}
{{- define "deployment" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .root.Release.Name }}-{{ .name }}
  namespace: {{ .root.Release.Namespace }}
  labels: {app: {{ .app }}}
spec:
  replicas: 1
  selector:
    matchLabels: {app: {{ .app }}}
  template:
    metadata:
      labels: {app: {{ .app }}}
    spec:
      serviceAccount: {{ .root.Release.Name }}-{{ .name }}
      priorityClassName: system-cluster-critical
{{- end }}

{{/* Up to the ports. Takes the same. */}}
{{- define "service" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .root.Release.Name }}-{{ .name }}-service
  namespace: {{ .root.Release.Namespace }}
  labels: {app: {{ .app }}}
spec:
  selector: {app: {{ .app }}}
{{- end }}

{{/* The command that runs a function of programs/webhook.py. Takes the root context and the function's name. */}}
{{- define "program" }}
{{- $root := first . }}
{{- list $root.Values.python "-c" ($root.Files.Get "programs/webhook.py") (last .) $root.Release.Name $root.Release.Namespace | toJson }}
{{- end }}
