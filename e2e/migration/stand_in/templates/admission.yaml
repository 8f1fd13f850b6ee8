{{- $service := dict "root" . "name" "admission" "app" "volcano-admission" }}
{{- $configurations := "mutatingwebhookconfigurations, validatingwebhookconfigurations" }}
{{- $port := int .Values.basic.admission_service_port }}
{{- $hooks := list
  (list "batch" "job" "mutate") (list "batch" "job" "validate") (list "batch" "cronjob" "validate")
  (list "scheduling" "queue" "mutate") (list "scheduling" "queue" "validate") (list "scheduling" "podgroup" "validate")
  (list "topology" "hypernode" "validate")
}}
{{ include "account" (merge (dict "kind" "ClusterRole" "group" "admissionregistration.k8s.io" "resources" $configurations) $service) }}
{{ include "deployment" $service }}
      containers:
        - name: admission
          image: volcanosh/vc-webhook-manager:v1.15.1
          command: {{ include "program" (list . "serve") }}
          args:
            {{- range $hooks }}
            - {{ index . 1 }}s-{{ last . }}
            {{- end }}
          volumeMounts:
            - {name: admission-certs, mountPath: /admission.local.config/certificates, readOnly: true}
      volumes:
        - {name: admission-certs, secret: {secretName: volcano-admission-secret}}
{{ include "service" $service }}
  ports:
    - {port: {{ $port }}, protocol: TCP, targetPort: 8443}

{{- range $hooks }}
{{- $kind := index . 1 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ ternary "Mutating" "Validating" (eq (last .) "mutate") }}WebhookConfiguration
metadata:
  name: volcano-admission-service-{{ $kind }}s-{{ last . }}
webhooks:
  - name: {{ last . }}{{ $kind }}.volcano.sh
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: {{ $.Release.Name }}-admission-service
        namespace: {{ $.Release.Namespace }}
        path: /{{ $kind }}s/{{ last . }}
        port: {{ $port }}
    rules:
      - {apiGroups: [{{ first . }}.volcano.sh], apiVersions: ["*"], resources: [{{ $kind }}s], operations: [CREATE]}
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
{{- end }}
