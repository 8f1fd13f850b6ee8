{{- include "pumice.defaults" . }}
{{- $own := .Values.monitoring.serviceMonitor }}
{{- if $own.enabled }}
{{- range $prefix, $component := include "pumice.components" . | fromYaml }}
{{- if include "pumice.servesMetrics" (dict "root" $ "prefix" $prefix) }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "pumice.monitoringMetadata" (dict "root" $ "own" $own "suffix" $component) | nindent 2 }}
spec:
  namespaceSelector:
    matchNames: [{{ quote $.Release.Namespace }}]
  selector:
    matchLabels:
      app.kubernetes.io/name: pumice
      app.kubernetes.io/instance: {{ quote $.Release.Name }}
      app.kubernetes.io/component: {{ $component }}
  # The alert on a replica that is down knows our targets by this label.
  targetLabels: [app]
  endpoints:
    - port: metrics
      path: /metrics
      {{- with $own.interval }}
      interval: {{ quote . }}
      {{- end }}
      {{- with $own.metricRelabelings }}
      metricRelabelings:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
