{{- /*
Templates, because Helm never upgrades what is in a chart's crds/ folder. Deleting a CRD deletes every object of its
kind, so Helm, Argo CD and Flux are each told to keep them.
*/}}
{{- include "pumice.defaults" . }}
{{- $keep := dict
  "helm.sh/resource-policy" "keep"
  "argocd.argoproj.io/sync-options" "Prune=false,Delete=false"
  "kustomize.toolkit.fluxcd.io/prune" "disabled"
}}
{{- range $path, $_ := .Files.Glob "generated/crds/*.yaml" }}
{{- if $.Values.crds.install }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := merge $crd.metadata (dict "annotations" $keep) }}
---
{{ toYaml $crd }}
{{- else if $.Release.IsUpgrade }}
  {{- $name := base $path | trimSuffix ".yaml" }}
  {{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name | dig "metadata" "annotations" dict }}
  {{- $owner := printf "%s/%s" (get $live "meta.helm.sh/release-namespace") (get $live "meta.helm.sh/release-name") }}
  {{- if and (eq $owner (printf "%s/%s" $.Release.Namespace $.Release.Name)) (ne (get $live "helm.sh/resource-policy") "keep") }}
    {{- fail (printf "With crds.install=false this upgrade would delete the CRD %s, and every object of that kind. Upgrade once with crds.install=true, which marks the CRDs to be kept." $name) }}
  {{- end }}
{{- end }}
{{- end }}
