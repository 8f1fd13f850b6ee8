{{- include "pumice.defaults" . }}
{{- $own := .Values.lldpCollector }}
{{- if $own.enabled }}
{{- if not $own.image }}
  {{- fail "lldpCollector.enabled needs lldpCollector.image: Pumice's image with lldpctl added. See docs/hypernodes.md." }}
{{- end }}
{{- $service := dict "root" . "component" "lldp-collector" "prefix" "lldp-collector" }}
{{- $name := include "pumice.name" $service }}
{{ include "pumice.rights" $service }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "pumice.metadata" $service | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "pumice.selector" $service | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 25%
  template:
    metadata:
      labels:
        {{- include "pumice.serviceLabels" $service | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- with .Values.basic.image_pull_secret }}
      imagePullSecrets:
        - name: {{ quote . }}
      {{- end }}
      securityContext:
        {{- $base := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
        {{- $group := dict }}
        {{- with include "pumice.text" $own.socketGroup }}
          {{- $group = dict "supplementalGroups" (list (int .)) }}
        {{- end }}
        {{- include "pumice.layers" (list $base .Values.custom.default_sc $group) | nindent 8 }}
      {{- with $own.nodeSelector }}
      nodeSelector:
        {{- include "pumice.strings" (list .) | nindent 8 }}
      {{- end }}
      tolerations:
        {{- $own.tolerations | default (list (dict "operator" "Exists")) | toYaml | nindent 8 }}
      containers:
        - name: lldp-collector
          image: {{ quote $own.image }}
          imagePullPolicy: {{ .Values.basic.image_pull_policy }}
          command: [pumice-lldp-collector]
          args:
            {{- include "pumice.flags" (dict "socket" "/lldpd/socket" "interval" $own.interval) | trim | nindent 12 }}
          env:
            - name: KUBE_NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          resources:
            {{- include "pumice.resources" (dict "own" $own "requests" (dict "cpu" "5m" "memory" "64Mi")) | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: lldpd
              mountPath: /lldpd/socket
              readOnly: true
      # The socket alone, since its folder also holds that of the container runtime.
      volumes:
        - name: lldpd
          hostPath:
            path: {{ quote $own.socket }}
            type: Socket
{{- if $own.admissionPolicy }}
---
{{ include "pumice.ownNodePolicy" (merge (dict "who" "the LLDP collector" "annotations" (list "pumice.io/lldp-neighbors")) $service) }}
{{- end }}
{{- end }}
