{{/* Not empty if an image's name is that of one of Volcano's, or of a mirror's copy of one. */}}
{{- define "pumice.isVolcanoImage" -}}
{{- if and (regexMatch "volcanosh|(^|/)vc-[^/]*$" .) (not (contains "pumice" (base .))) }}true{{ end }}
{{- end }}

{{/* Not empty if the values name Volcano's images. Their registry and tags are then Volcano's too. */}}
{{- define "pumice.valuesNameVolcanoImages" -}}
{{- range list "scheduler" "controller" "admission" }}
  {{- include "pumice.isVolcanoImage" (index $.Values.basic (print . "_image_name")) }}
{{- end }}
{{- end }}

{{/* The dashboard has the scheduler's image, since it runs the same engine to explain a job. */}}
{{- define "pumice.image" -}}
{{- $prefix := .prefix | replace "dashboard" "scheduler" }}
{{- $basic := .root.Values.basic }}
{{- $defaults := (.root.Files.Get "generated/defaults.yaml" | fromYaml).basic }}
{{- if include "pumice.valuesNameVolcanoImages" .root }}
  {{- $basic = set $defaults "image" $basic.image }}
{{- end }}
{{- $nameKey := print $prefix "_image_name" }}
{{- $name := index $basic $nameKey }}
{{- $registry := $basic.image_registry }}
{{- if and (eq $registry $defaults.image_registry) (ne $name (index $defaults $nameKey)) }}
  {{- $registry = "" }}
{{- end }}
{{- $tag := index $basic (print $prefix "_image_tag_version") | default $basic.image_tag_version }}
{{- $repository := list (trimSuffix "/" $registry) $name | compact | join "/" }}
{{- $basic.image | default (printf "%s:%s" $repository (include "pumice.text" ($tag | default .root.Chart.AppVersion))) }}
{{- end }}

{{/* Not empty if an image's name is the default, which cannot be pulled. */}}
{{- define "pumice.isUnsetImage" -}}
{{- if hasPrefix "image-not-set.invalid/" . }}true{{ end }}
{{- end }}
