{{- include "pumice.defaults" . }}
{{- if and .Values.custom.admission_enable .Values.certificates.certManager.enabled }}
{{- $service := dict "root" . "component" "admission" "prefix" "admission" }}
{{- $name := include "pumice.name" $service }}
{{- $issuer := .Values.certificates.certManager.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "kind" "Issuer" "name" (print $name "-ca") }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "pumice.metadata" (merge (dict "suffix" "-self-signed") $service) | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "pumice.metadata" (merge (dict "suffix" "-ca") $service) | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  # With the same key, what the old CA certificate signed stays valid under the renewed one.
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
  issuerRef:
    kind: Issuer
    name: {{ $name }}-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "pumice.metadata" (merge (dict "suffix" "-ca") $service) | nindent 2 }}
spec:
  ca:
    secretName: {{ $name }}-ca
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "pumice.metadata" $service | nindent 2 }}
spec:
  secretName: {{ include "pumice.mountedSecret" . }}
  dnsNames:
    - {{ $name }}-service.{{ .Release.Namespace }}.svc
  usages: [digital signature, key encipherment, server auth]
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
{{- end }}
