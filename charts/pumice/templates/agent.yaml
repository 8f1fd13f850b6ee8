{{- include "pumice.defaults" . }}
{{- $custom := .Values.custom }}
{{- if $custom.colocation_enable }}
{{- $service := dict "root" . "component" "agent" "prefix" "agent" }}
{{- $own := include "pumice.ownValues" $service | fromJson }}
{{- $configMap := "volcano-agent-configuration" }}
{{- $taint := "volcano.sh/offline-job-evicting" }}

{{- /* Volcano's value is a path on the host by default, and a path within the cgroups otherwise. */}}
{{- $kubeRoot := $own.kube_cgroup_root | default "" | trimPrefix $own.cgroup_mount | trimPrefix "/sys/fs/cgroup" }}
{{- $flags := dict
  "supported-features" $own.supported_features
  "oversubscription-ratio" $own.oversubscription_ratio
  "include-system-usage" $own.include_system_usage
  "extend-resource-cpu-name" $own.extend_resource_cpu_name
  "extend-resource-memory-name" $own.extend_resource_memory_name
  "kube-cgroup-root" $kubeRoot
  "colocation-namespaces" (join "," $custom.colocation_namespaces)
}}
{{- $environment := dict
  "KUBE_NODE_NAME" (dict "fieldPath" "spec.nodeName")
  "KUBE_POD_NAME" (dict "fieldPath" "metadata.name")
  "KUBE_POD_NAMESPACE" (dict "fieldPath" "metadata.namespace")
  "SYS_FS_PATH" "/host/sys/fs"
  "KUBELET_ROOT_DIR" "/host/kubelet"
}}
{{- with $own.cgroup_driver }}
  {{- $_ := set $environment "CGROUP_DRIVER" . }}
{{- end }}
{{- $mounts := list (dict
  "name" "cgroups"
  "mountPath" "/host/sys/fs/cgroup"
  "writable" true
  "hostPath" (dict "path" $own.cgroup_mount "type" "Directory")
) }}
{{- with $own.kubelet_root_dir }}
  {{- /* This file alone, since its folder holds every pod's Secrets. */}}
  {{- $state := dict "path" (print (trimSuffix "/" .) "/cpu_manager_state") "type" "File" }}
  {{- $mounts = append $mounts (dict "name" "cpu-manager" "mountPath" "/host/kubelet/cpu_manager_state" "hostPath" $state) }}
{{- end }}

{{- /* The files of cgroups belong to root, who needs no capability to write them. */}}
{{- $asRoot := dict "runAsUser" 0 "runAsNonRoot" false }}
{{- $_ := set $own "main_csc" (include "pumice.layers" (list $own.main_csc $asRoot) | fromYaml) }}
{{- $toleration := dict "key" $taint "operator" "Exists" "effect" "NoSchedule" }}
{{- $_ := set $own "tolerations" (append ($own.tolerations | default $custom.default_tolerations | default list) $toleration | uniq) }}
{{- $_ := set $own "ns" ($own.ns | default $custom.default_ns | default (dict "kubernetes.io/os" "linux")) }}
{{- $_ := set $own "podLabels" (merge (dict "name" "volcano-agent") ($own.podLabels | default dict)) }}

{{- $service = merge $service (dict
  "own" $own
  "container" "volcano-agent"
  "flags" $flags
  "environment" $environment
  "requests" (dict "cpu" "20m" "memory" "96Mi")
  "healthPort" $own.port
  "metricsPort" (int $own.port)
  "headless" true
  "mounts" $mounts
  "ownName" $configMap
) }}
{{ include "pumice.rights" $service }}
{{- with $own.config_override }}
{{- $text := ternary . (toPrettyJson .) (kindIs "string" .) }}
{{- if not (hasKey (fromJson $text) "globalConfig") }}
  {{- fail "custom.agent_config_override must be a JSON object with a globalConfig." }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- set (include "pumice.metadata" $service | fromYaml) "name" $configMap | toYaml | nindent 2 }}
data:
  {{- dict "colocation-config" $text | toYaml | nindent 2 }}
{{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "pumice.metadata" (merge (dict "extra" $own.labels) $service) | nindent 2 }}
spec:
  selector:
    matchLabels:
      name: volcano-agent
  # No surge, since two pods of a node would want the same port and the same cgroups.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  template:
    {{- include "pumice.pod" $service | nindent 4 }}
      hostNetwork: true
      {{- with $own.priority_class_name }}
      priorityClassName: {{ quote . }}
      {{- end }}
---
{{ include "pumice.service" $service }}
{{- end }}
