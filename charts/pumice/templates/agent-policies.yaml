{{- /* RBAC cannot tie a right to a node. These keep whoever takes over one node from using its agent against others. */}}
{{- include "pumice.defaults" . }}
{{- $custom := .Values.custom }}
{{- if and $custom.colocation_enable $custom.agent_admission_policy }}
{{- $agent := dict "root" . "component" "agent" "prefix" "agent" "who" "the agent" }}
{{- $ownPod := "%s.spec.?nodeName.orValue('') in variables.ownNodes" }}
{{- $offlinePod := "%s.metadata.?annotations[?'volcano.sh/qos-level'].orValue('') == 'BE'" }}
{{- $evictions := dict "operations" (list "CREATE") "resources" (list "pods/eviction") }}
{{- $marks := .Files.Get "generated/marks.yaml" | fromYaml }}
{{- $resources := list
  ($custom.agent_extend_resource_cpu_name | default (first $marks.agent.resources))
  ($custom.agent_extend_resource_memory_name | default (last $marks.agent.resources))
}}
{{ include "pumice.ownNodePolicy" (merge (dict "resources" $resources) $marks.agent $agent) }}
---
{{ include "pumice.patchPolicy" (merge (dict
  "suffix" "-pods"
  "rules" (list (dict "operations" (list "UPDATE") "resources" (list "pods/status")))
  "validations" (list (dict
    "message" "the agent may change only the offline pods of the node that it runs on"
    "expression" (print (printf $ownPod "oldObject") " && " (printf $offlinePod "oldObject"))
  ))
) $marks.evictedPod $agent) }}
---
{{ include "pumice.patchPolicy" (merge (dict
  "suffix" "-podgroups"
  "rules" (list (dict "apiGroups" (list "scheduling.volcano.sh") "operations" (list "UPDATE") "resources" (list "podgroups")))
) $marks.evictedGroup $agent) }}
---
{{ include "pumice.policy" (merge (dict
  "suffix" "-creations"
  "rules" (list $evictions (dict "operations" (list "CREATE") "resources" (list "configmaps")))
  "validations" (list
    (dict
      "message" "the agent may create only the ConfigMap volcano-agent-configuration"
      "expression" "request.resource.resource != 'configmaps' || object.metadata.name == 'volcano-agent-configuration'"
    )
    (dict
      "message" "the agent's evictions must have the label pumice.io/evictor=agent"
      "expression" "request.resource.resource != 'pods' || request.dryRun || object.metadata.?labels[?'pumice.io/evictor'].orValue('') == 'agent'"
    )
  )
) $agent) }}
---
# An Eviction does not name its pod's node, so the API server has to go through the namespace's pods. The label spares
# that to everybody else's evictions, and to the agent's dry runs, which it repeats while a disruption budget refuses.
{{ include "pumice.policy" (merge (dict
  "suffix" "-evictions"
  "rules" (list $evictions)
  "eachPod" (dict "pumice.io/evictor" "agent")
  "validations" (list (dict
    "message" "the agent may evict only the offline pods of the node that it runs on"
    "expression" (print (printf $ownPod "params") " && " (printf $offlinePod "params"))
  ))
) $agent) }}
{{- end }}
