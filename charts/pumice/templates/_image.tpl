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

{{/*
The dashboard has the scheduler's image, since it runs the same engine to explain a job. The add-ons have that of the
controllers, unless the agent is given a name or a tag that is not Volcano's.
*/}}
{{- define "pumice.image" -}}
{{- $lenders := dict "dashboard" "scheduler" "agent" "controller" "descheduler" "controller" "dispatcher" "controller" }}
{{- $prefix := get $lenders .prefix | default .prefix }}
{{- $basic := deepCopy .root.Values.basic }}
{{- if and (eq .prefix "agent") (not (include "pumice.isVolcanoImage" ($basic.agent_image_name | default ""))) }}
  {{- $_ := set $basic "controller_image_name" ($basic.agent_image_name | default $basic.controller_image_name) }}
  {{- $_ := set $basic "controller_image_tag_version" ($basic.agent_image_tag_version | default $basic.controller_image_tag_version) }}
{{- end }}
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
