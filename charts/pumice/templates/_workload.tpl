{{/*
A service's Deployment and disruption budget. Beside what _metadata.tpl lists, it takes:
  container  the container's name, which is Volcano's
  flags      a map of flags to values
  environment  a map of variables to values, or to the `fieldPath` of one
  requests   what it requests unless the values say otherwise
  ports      a map of names to numbers, beside `health`
  healthPort  if not 11251
  mounts     a list of volumes, each with its `mountPath`, and `writable` if it is
  auxiliary  true for the dashboard, which no job depends on. It has one pod, since sessions live in its memory
*/}}
{{- define "pumice.workload" -}}
{{- $custom := .root.Values.custom }}
{{- $own := include "pumice.ownValues" . | fromJson -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "pumice.metadata" (merge (dict "extra" $own.labels) .) | nindent 2 }}
spec:
  replicas: {{ if .auxiliary }}1{{ else }}{{ int $own.replicas }}{{ end }}
  selector:
    matchLabels:
      {{- include "pumice.selector" . | nindent 6 }}
  # An old pod goes only when a new one is ready, which for a standby means that its caches are warm.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    {{- include "pumice.pod" (merge (dict "own" $own) .) | nindent 4 }}
      # Not over zones too: on nodes that lack the label of one constraint, kube-scheduler heeds none.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "pumice.selector" . | nindent 14 }}
      {{- with and (not .auxiliary) $custom.priority_class_name }}
      priorityClassName: {{ quote . }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "pumice.metadata" . | nindent 2 }}
# Neither a lone replica nor a broken one holds up the drain of a node.
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "pumice.selector" . | nindent 6 }}
{{- end }}

{{/* A pod template, which ends inside its `spec`. `own` is what pumice.ownValues gives. */}}
{{- define "pumice.pod" -}}
metadata:
  labels:
    {{- include "pumice.serviceLabels" (merge (dict "extra" .own.podLabels) .) | nindent 4 }}
  {{- with include "pumice.scrapeAnnotations" (merge (dict "on" "pods") .) }}
  {{- nindent 2 . }}
  {{- end }}
spec:
  serviceAccountName: {{ include "pumice.name" . }}
  enableServiceLinks: false
  # The slowest to stop is the webhook, which serves on for 5 s and then gives reviews under way 30 s.
  terminationGracePeriodSeconds: 40
  {{- with .root.Values.basic.image_pull_secret }}
  imagePullSecrets:
    - name: {{ quote . }}
  {{- end }}
  securityContext:
    {{- $base := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
    {{- include "pumice.layers" (list $base .root.Values.custom.default_sc .own.sc) | nindent 4 }}
  {{- with include "pumice.placement" . | trim }}
  {{- nindent 2 . }}
  {{- end }}
  containers:
    - {{ include "pumice.container" . | indent 6 | trim }}
  {{- with .mounts }}
  volumes:
    {{- range . }}
    - {{ omit . "mountPath" "writable" | toYaml | indent 6 | trim }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "pumice.placement" -}}
{{- $custom := .root.Values.custom }}
{{- with .own.ns | default $custom.default_ns }}
nodeSelector:
  {{- include "pumice.strings" (list .) | nindent 2 }}
{{- end }}
{{- with .own.affinity | default $custom.default_affinity }}
affinity:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .own.tolerations | default $custom.default_tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "pumice.container" -}}
name: {{ .container }}
image: {{ include "pumice.image" . | quote }}
imagePullPolicy: {{ .root.Values.basic.image_pull_policy }}
command: [pumice-{{ .component }}]
args:
  {{- $healthPort := int (.healthPort | default 11251) }}
  {{- $shared := dict "healthz-address" (print ":" $healthPort) }}
  {{- $_ := set $shared "v" .own.log_level }}
  {{- $_ := set $shared "feature-gates" .own.feature_gates }}
  {{- include "pumice.flags" $shared | trim | nindent 2 }}
  {{- with include "pumice.flags" .flags | trim }}
  {{- nindent 2 . }}
  {{- end }}
  {{- range .own.extra_args }}
  - {{ quote . }}
  {{- end }}
{{- with .environment }}
env:
  {{- range $name, $value := . }}
  - name: {{ $name }}
    {{- if kindIs "map" $value }}
    valueFrom: {fieldRef: {{ toJson $value }}}
    {{- else }}
    value: {{ quote $value }}
    {{- end }}
  {{- end }}
{{- end }}
ports:
  - name: health
    containerPort: {{ $healthPort }}
  {{- range $name, $port := .ports }}
  - name: {{ $name }}
    containerPort: {{ int $port }}
  {{- end }}
# /healthz does not wait for the caches, so a long first list fails only the readiness probe.
startupProbe:
  httpGet: {path: /healthz, port: health, scheme: HTTP}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 120
livenessProbe:
  httpGet: {path: /healthz, port: health, scheme: HTTP}
  periodSeconds: 10
  timeoutSeconds: 10
  failureThreshold: 3
readinessProbe:
  httpGet: {path: /readyz, port: health, scheme: HTTP}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 3
resources:
  {{- include "pumice.resources" . | nindent 2 }}
securityContext:
  {{- $base := dict "readOnlyRootFilesystem" true "allowPrivilegeEscalation" false }}
  {{- $_ := set $base "capabilities" (dict "drop" (list "ALL")) }}
  {{- include "pumice.layers" (list $base .root.Values.custom.default_csc .own.main_csc) | nindent 2 }}
{{- with .mounts }}
# Whole volumes, since the kubelet never updates a file that is mounted by subPath.
volumeMounts:
  {{- range . }}
  - name: {{ .name }}
    mountPath: {{ .mountPath }}
    readOnly: {{ not .writable }}
  {{- end }}
{{- end }}
{{- end }}

{{/* A default request could exceed the user's limit, so a resource that they limit gets none. */}}
{{- define "pumice.resources" -}}
{{- $resources := deepCopy (.own.resources | default dict) }}
{{- $requests := $resources.requests | default dict }}
{{- range $name, $amount := .requests }}
  {{- if not (or (hasKey $requests $name) (hasKey ($resources.limits | default dict) $name)) }}
    {{- $_ := set $requests $name $amount }}
  {{- end }}
{{- end }}
{{- toYaml (set $resources "requests" $requests) }}
{{- end }}

{{/* A list of maps, each laid over the one before. */}}
{{- define "pumice.layers" -}}
{{- $all := dict }}
{{- range compact . }}
  {{- $all = mergeOverwrite $all (deepCopy .) }}
{{- end }}
{{- toYaml $all }}
{{- end }}

{{/*
A service's Service. Beside what _metadata.tpl lists, it takes:
  metricsPort  the pods' port for /metrics
  webhook      the `port` and `targetPort` for reviews, if it takes any
  headless     true if it has a pod on every node, which kube-proxy need not follow
  web          the `name`, `port` and `targetPort` for browsers, if it serves any. It then has the Deployment's name
*/}}
{{- define "pumice.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "pumice.metadata" (merge (dict "suffix" (ternary "-service" "" (empty .web))) .) | nindent 2 }}
  {{- with include "pumice.scrapeAnnotations" (merge (dict "on" "services") .) }}
  {{- nindent 2 . }}
  {{- end }}
spec:
  selector:
    {{- include "pumice.selector" . | nindent 4 }}
  {{- if .headless }}
  clusterIP: None
  {{- end }}
  {{- with .root.Values.service.ipFamilyPolicy }}
  ipFamilyPolicy: {{ . }}
  {{- end }}
  {{- with .root.Values.service.ipFamilies }}
  ipFamilies: {{ toJson . }}
  {{- end }}
  {{- if not (or .webhook .web) }}
  # The metrics of a pod that is not ready say why.
  publishNotReadyAddresses: true
  {{- end }}
  # By number, since the pods of a Volcano that is being replaced do not name their ports.
  ports:
    {{- with .webhook }}
    - name: webhook
      protocol: TCP
      port: {{ int .port }}
      targetPort: {{ int .targetPort }}
    {{- end }}
    {{- with .web }}
    - name: {{ .name }}
      protocol: TCP
      port: {{ int .port }}
      targetPort: {{ .targetPort }}
    {{- end }}
    - name: metrics
      protocol: TCP
      port: {{ .metricsPort }}
      targetPort: {{ .metricsPort }}
{{- end }}

{{/* The ConfigMap of the scheduler or the webhook. `appendix` is added to its text. */}}
{{- define "pumice.configMap" -}}
{{- $path := index .root.Values.basic (print .prefix "_config_file") }}
{{- $text := index .root.Values.custom (print .prefix "_config_override") | default (.root.Files.Get $path) }}
{{- if not $text }}
  {{- fail (printf "basic.%s_config_file is %q, but the chart has no such file. Give yours with --set-file custom.%s_config_override=FILE." .prefix $path .prefix) }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "pumice.metadata" (merge (dict "suffix" "-configmap") .) | nindent 2 }}
data:
  {{- dict (printf "volcano-%s.conf" .component) (print $text (.appendix | default "")) | toYaml | nindent 2 }}
{{- end }}

{{/* A ConfigMap of the controllers: RELEASE-`name`-configmap. Without a `text`, upgrades leave one written by hand. */}}
{{- define "pumice.watchedConfigMap" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- set (include "pumice.metadata" . | fromYaml) "name" (printf "%s-%s-configmap" .root.Release.Name .name) | toYaml | nindent 2 }}
{{- if .text }}
data:
  {{- dict .file .text | toYaml | nindent 2 }}
{{- end }}
{{- end }}
