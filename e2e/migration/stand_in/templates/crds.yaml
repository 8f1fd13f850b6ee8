{{ include "crd" (list "Job" "jobs" "batch" "v1alpha1" "Namespaced" "status" "vcjob" "vj") }}
{{ include "crd" (list "CronJob" "cronjobs" "batch" "v1alpha1" "Namespaced" "status" "cronvcjob" "cronvj") }}
{{ include "crd" (list "Command" "commands" "bus" "v1alpha1" "Namespaced" "") }}
{{ include "crd" (list "PodGroup" "podgroups" "scheduling" "v1beta1" "Namespaced" "" "pg") }}
{{ include "crd" (list "Queue" "queues" "scheduling" "v1beta1" "Cluster" "status" "q") }}
{{ include "crd" (list "HyperNode" "hypernodes" "topology" "v1alpha1" "Cluster" "status" "hn") }}
{{ include "crd" (list "Numatopology" "numatopologies" "nodeinfo" "v1alpha1" "Cluster" "" "numatopo") }}
{{ include "crd" (list "NodeShard" "nodeshards" "shard" "v1alpha1" "Cluster" "status" "nsh") }}
{{ include "crd" (list "ColocationConfiguration" "colocationconfigurations" "config" "v1alpha1" "Namespaced" "status") }}
