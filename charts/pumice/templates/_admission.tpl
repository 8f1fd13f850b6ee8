{{/* The paths of the webhooks that are on, with commas between. */}}
{{- define "pumice.admissionPaths" -}}
{{- $forOfflinePods := ternary (list "/jobs/mutate" "/pods/mutate") list .Values.custom.colocation_batch_resources }}
{{- concat (include "pumice.chosenPaths" . | splitList ",") $forOfflinePods | uniq | sortAlpha | join "," }}
{{- end }}

{{/* Those that would be on without the rule for offline pods. */}}
{{- define "pumice.chosenPaths" -}}
{{- $hooks := .Files.Get "generated/webhooks.yaml" | fromYaml }}
{{- $paths := $hooks.usual }}
{{- if kindIs "string" .Values.custom.enabled_admissions }}
  {{- $paths = regexFindAll "[^,\\s]+" .Values.custom.enabled_admissions -1 }}
{{- else if include "pumice.hasQueueGates" .Values.custom.admission_feature_gates }}
  {{- $paths = append $paths "/pods/mutate" }}
{{- end }}
{{- range $paths }}
  {{- if not (hasKey $hooks.configurations .) }}
    {{- fail (printf "custom.enabled_admissions names %q, but the paths are %s." . (keys $hooks.configurations | sortAlpha | join ", ")) }}
  {{- end }}
{{- end }}
{{- concat $paths $hooks.always | uniq | sortAlpha | join "," }}
{{- end }}

{{/* Not empty if these feature gates switch on the scheduling gates of queues. */}}
{{- define "pumice.hasQueueGates" -}}
{{- regexFind "(^|,)\\s*SchedulingGatesQueueAdmission\\s*=\\s*(1|t|T|true|True|TRUE)\\s*(,|$)" (. | default "") }}
{{- end }}

{{/* The Secret that the webhook's pods mount. Empty if they make their own certificates. */}}
{{- define "pumice.mountedSecret" -}}
{{- if .Values.certificates.certManager.enabled }}
  {{- .Release.Name }}-admission-tls
{{- else }}
  {{- .Values.certificates.existingSecret | default "" }}
{{- end }}
{{- end }}
