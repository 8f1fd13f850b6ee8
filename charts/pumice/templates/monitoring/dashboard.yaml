{{- include "pumice.defaults" . }}
{{- $own := .Values.monitoring.dashboard }}
{{- if $own.enabled }}
{{- $labels := dict "grafana_dashboard" "1" }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "pumice.monitoringMetadata" (dict "root" . "own" $own "suffix" "dashboard" "usualLabels" $labels) | nindent 2 }}
data:
  pumice.json: |
    {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
