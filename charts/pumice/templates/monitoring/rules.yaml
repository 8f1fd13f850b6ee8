{{- include "pumice.defaults" . }}
{{- $own := .Values.monitoring.prometheusRule }}
{{- if $own.enabled }}
{{- $disabled := $own.disabled | default list }}
{{- $unknown := $disabled }}

{{- /* A service that is not scraped on purpose is not down. */}}
{{- $unscraped := list }}
{{- range $prefix, $component := include "pumice.components" . | fromYaml }}
  {{- if not (include "pumice.servesMetrics" (dict "root" $ "prefix" $prefix)) }}
    {{- $unscraped = append $unscraped (print "pumice-" $component) }}
  {{- end }}
{{- end }}

{{- $groups := list }}
{{- range $group := (.Files.Get "monitoring/alerts.yaml" | fromYaml).groups }}
  {{- $rules := list }}
  {{- range $group.rules }}
    {{- $unknown = without $unknown .alert }}
    {{- if not (or (has .alert $disabled) (has .labels.program $unscraped)) }}
      {{- $rules = append $rules . }}
    {{- end }}
  {{- end }}
  {{- if $rules }}
    {{- $groups = append $groups (set $group "rules" $rules) }}
  {{- end }}
{{- end }}
{{- with $unknown }}
  {{- fail (printf "monitoring.prometheusRule.disabled names %s, but monitoring/alerts.yaml has no such alert." (join ", " .)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "pumice.monitoringMetadata" (dict "root" . "own" $own "suffix" "alerts") | nindent 2 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
