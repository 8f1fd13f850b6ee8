{{/*
A ValidatingAdmissionPolicy on the requests of a service's account, with its binding. Beside what _metadata.tpl lists,
it takes:
  suffix       added to its name
  rules        its resourceRules, by default in the core group
  validations  a list of maps, each with `message` and `expression`
  variables    a map of names to expressions, beside `ownNodes`: the name of the node of the account's pod, in a list
  eachPod      labels. With these it judges only objects that have them, against each pod of the namespace as `params`
*/}}
{{- define "pumice.policy" -}}
{{- $metadata := omit (include "pumice.metadata" . | fromYaml) "namespace" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  {{- if .eachPod }}
  paramKind: {apiVersion: v1, kind: Pod}
  {{- end }}
  matchConstraints:
    resourceRules:
      {{- range .rules }}
      - {{ merge (dict) . (dict "apiGroups" (list "") "apiVersions" (list "*")) | toJson }}
      {{- end }}
    {{- with .eachPod }}
    objectSelector:
      matchLabels: {{ toJson . }}
    {{- end }}
  matchConditions:
    - name: account
      expression: request.userInfo.username == 'system:serviceaccount:{{ .root.Release.Namespace }}:{{ include "pumice.name" . }}'
    {{- if .eachPod }}
    - name: pod
      expression: params.metadata.name == request.name
    {{- end }}
  variables:
    - name: ownNodes
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    {{- range $name, $expression := .variables }}
    - name: {{ $name }}
      expression: {{ quote $expression }}
    {{- end }}
  validations:
    {{- toYaml .validations | nindent 4 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $metadata.name }}
  validationActions: [Deny]
  {{- if .eachPod }}
  paramRef: {selector: {}, parameterNotFoundAction: Deny}
  {{- end }}
{{- end }}

{{/* Limits each pod of a DaemonSet to parts of its own Node. It takes what pumice.patchPolicy does, but for `rules`. */}}
{{- define "pumice.ownNodePolicy" -}}
{{- $rules := list (dict "operations" (list "UPDATE") "resources" (list "nodes" "nodes/status")) }}
{{- $own := dict "message" (print .who " may change only the node that it runs on") "expression" "request.name in variables.ownNodes" }}
{{- include "pumice.patchPolicy" (merge (dict "rules" $rules "validations" (list $own)) .) }}
{{- end }}

{{/*
RBAC can only grant patching the whole of an object. Beside what pumice.policy does, this takes `who`, for messages,
and lists of the `labels`, `annotations`, `taints`, `tolerations`, `resources` and `conditions` that may change.
*/}}
{{- define "pumice.patchPolicy" -}}
{{- $parts := list }}
{{- range $part := list "label" "annotation" "taint" "toleration" "resource" "condition" }}
  {{- range index $ (print $part "s") }}
    {{- $parts = append $parts (printf "the %s %s" $part .) }}
  {{- end }}
{{- end }}

{{- $same := list "object.metadata.?finalizers == oldObject.metadata.?finalizers" }}
{{- $same = append $same "object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences" }}
{{- $variables := dict }}
{{- $maps := dict
  "metadata.?labels" .labels
  "metadata.?annotations" .annotations
  "?spec" (list "taints" "tolerations")
  "?status" (list "capacity" "allocatable" "conditions")
  "?status.?capacity" .resources
  "?status.?allocatable" .resources
}}
{{- range $path, $free := $maps }}
  {{- $name := regexFind "\\w+$" $path }}
  {{- $_ := set $variables (print $name "Before") (printf "dyn(oldObject).%s.orValue({})" $path) }}
  {{- $_ := set $variables (print $name "After") (printf "dyn(object).%s.orValue({})" $path) }}
  {{- $kept := printf "variables.%[1]sBefore.all(key, key in %[2]s || key in variables.%[1]sAfter)" $name (toJson ($free | default list)) }}
  {{- $equal := printf "variables.%[1]sAfter.all(key, key in %[2]s || (key in variables.%[1]sBefore && variables.%[1]sBefore[key] == variables.%[1]sAfter[key]))" $name (toJson ($free | default list)) }}
  {{- $same = concat $same (list $kept $equal) }}
{{- end }}
{{- range list (list "?spec.?taints" "key" .taints) (list "?spec.?tolerations" "key" .tolerations) (list "?status.?conditions" "type" .conditions) }}
  {{- $others := printf "%s.orValue([]).filter(item, !(item.?%s.orValue('') in %s))" (first .) (index . 1) (toJson (last . | default list)) }}
  {{- $same = append $same (printf "dyn(object).%[1]s == dyn(oldObject).%[1]s" $others) }}
{{- end }}

{{- $rest := dict "message" (printf "%s may change only %s" .who (join ", " $parts)) "expression" (join "\n&& " $same) }}
{{- include "pumice.policy" (merge (dict "variables" $variables "validations" (append (.validations | default list) $rest)) .) }}
{{- end }}
