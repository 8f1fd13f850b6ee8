{{/* The text of the descheduler's policy: the user's, or the shipped one with the strategies that the values can feed. */}}
{{- define "pumice.deschedulerPolicy" -}}
{{- $custom := .Values.custom }}
{{- if $custom.descheduler_config_override }}
  {{- $custom.descheduler_config_override }}
{{- else }}
  {{- $policy := .Files.Get "config/descheduler-policy.yaml" | fromYaml }}
  {{- $profile := first $policy.profiles }}
  {{- $loadAware := last $profile.pluginConfig }}
  {{- $balance := $profile.plugins.balance }}
  {{- if $custom.descheduler_metrics }}
    {{- $_ := set $loadAware.args "metrics" (include "pumice.usageSource" . | fromYaml) }}
  {{- else }}
    {{- $_ := set $profile "pluginConfig" (initial $profile.pluginConfig) }}
    {{- $_ := set $balance "enabled" list }}
  {{- end }}
  {{- if $custom.descheduler_free_nodes_for_gangs }}
    {{- $_ := set $balance "enabled" (append $balance.enabled "FreeNodesForGangs") }}
  {{- end }}
  {{- toYaml $policy }}
{{- end }}
{{- end }}

{{- define "pumice.usageSource" -}}
{{- merge (dict) .Values.custom.descheduler_metrics (dict "type" "prometheus") | toYaml }}
{{- end }}

{{/*
The end of the scheduler's default configuration while the shipped policy evicts by load. Without it the scheduler
would go by requests alone, and could put each replacement back on the hot node.
*/}}
{{- define "pumice.steeringByUsage" -}}
{{- $custom := .Values.custom }}
{{- $evicts := and $custom.descheduler_enable $custom.descheduler_metrics (not $custom.descheduler_dry_run) }}
{{- $isOurs := and (not $custom.descheduler_config_override) (not $custom.scheduler_config_override) }}
{{- if and $evicts $isOurs (eq .Values.basic.scheduler_config_file "config/volcano-scheduler.conf") }}
  {{- print "  - name: usage\nmetrics:" (include "pumice.usageSource" . | nindent 2) "\n" }}
{{- end }}
{{- end }}

{{/* In JSON, the policy's strategies that are `able` to act, and why each `idle` one never could. */}}
{{- define "pumice.deschedulerStrategies" -}}
{{- $policy := include "pumice.deschedulerPolicy" . | fromYaml }}
{{- if ne (toString $policy.kind) "DeschedulerPolicy" }}
  {{- fail (printf "custom.descheduler_config_override is no DeschedulerPolicy: %s." ($policy.Error | default "it lacks that kind")) }}
{{- end }}
{{- $able := list }}
{{- $idle := list }}
{{- range $profile := $policy.profiles }}
  {{- $metrics := dict }}
  {{- range $profile.pluginConfig }}
    {{- if eq (toString .name) "LoadAware" }}
      {{- $metrics = (.args).metrics | default dict }}
    {{- end }}
  {{- end }}
  {{- range $point := $profile.plugins }}
    {{- range ($point).enabled }}
      {{- if and (eq . "LoadAware") (not $metrics.type) }}
        {{- $idle = append $idle (printf "LoadAware in the profile %v has no metrics.type" $profile.name) }}
      {{- else if and (eq . "LoadAware") (eq $metrics.type "prometheus") (not $metrics.address) }}
        {{- $idle = append $idle (printf "LoadAware in the profile %v has no metrics.address" $profile.name) }}
      {{- else if ne . "DefaultEvictor" }}
        {{- $able = append $able . }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson (dict "able" $able "idle" $idle) }}
{{- end }}
