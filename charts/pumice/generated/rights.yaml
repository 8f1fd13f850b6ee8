# Generated from pumice.api.rights by `make generate`. Do not edit.
scheduler:
  cluster:
  - apiGroups:
    - ''
    resources:
    - pods
    verbs:
    - get
    - list
    - watch
    - patch
    - delete
  - apiGroups:
    - ''
    resources:
    - pods/binding
    verbs:
    - create
  - apiGroups:
    - ''
    resources:
    - pods/status
    verbs:
    - patch
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - podgroups
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - queues
    verbs:
    - list
    - watch
    - create
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - queues/status
    verbs:
    - patch
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - queues
    resourceNames:
    - root
    verbs:
    - patch
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - list
    - watch
  - apiGroups:
    - scheduling.k8s.io
    resources:
    - priorityclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - persistentvolumes
    verbs:
    - list
    - watch
    - patch
  - apiGroups:
    - ''
    resources:
    - persistentvolumeclaims
    verbs:
    - list
    - watch
    - patch
  - apiGroups:
    - storage.k8s.io
    resources:
    - storageclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - storage.k8s.io
    resources:
    - csinodes
    verbs:
    - list
    - watch
  - apiGroups:
    - storage.k8s.io
    resources:
    - csidrivers
    verbs:
    - list
    - watch
  - apiGroups:
    - storage.k8s.io
    resources:
    - csistoragecapacities
    verbs:
    - list
    - watch
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - resourcequotas
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - namespaces
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - services
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - replicationcontrollers
    verbs:
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - replicasets
    verbs:
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - statefulsets
    verbs:
    - list
    - watch
  - apiGroups:
    - topology.volcano.sh
    resources:
    - hypernodes
    verbs:
    - list
    - watch
  - apiGroups:
    - nodeinfo.volcano.sh
    resources:
    - numatopologies
    verbs:
    - list
    - watch
  - apiGroups:
    - shard.volcano.sh
    resources:
    - nodeshards
    verbs:
    - list
    - watch
  - apiGroups:
    - resource.k8s.io
    resources:
    - deviceclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - resource.k8s.io
    resources:
    - resourceslices
    verbs:
    - list
    - watch
  - apiGroups:
    - resource.k8s.io
    resources:
    - resourceclaims
    verbs:
    - list
    - watch
  - apiGroups:
    - resource.k8s.io
    resources:
    - resourceclaimtemplates
    verbs:
    - list
    - watch
  - apiGroups:
    - nodeinfo.volcano.sh
    resources:
    - numatopologies
    verbs:
    - delete
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - get
    - patch
  - apiGroups:
    - ''
    resources:
    - configmaps
    verbs:
    - list
    - watch
  - apiGroups:
    - resource.k8s.io
    resources:
    - resourceclaims
    verbs:
    - get
    - patch
  - apiGroups:
    - resource.k8s.io
    resources:
    - resourceclaims/binding
    verbs:
    - patch
  - apiGroups:
    - resource.k8s.io
    resources:
    - resourceclaims/status
    verbs:
    - patch
  - apiGroups:
    - shard.volcano.sh
    resources:
    - nodeshards/status
    verbs:
    - patch
  - apiGroups:
    - custom.metrics.k8s.io
    resources:
    - nodes/node_cpu_usage_avg
    verbs:
    - get
  - apiGroups:
    - custom.metrics.k8s.io
    resources:
    - nodes/node_memory_usage_avg
    verbs:
    - get
  - apiGroups:
    - ''
    resources:
    - events
    verbs:
    - create
    - patch
  namespace:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    resourceNames:
    - OWN_NAME
    verbs:
    - get
    - watch
    - update
controllers:
  cluster:
  - apiGroups:
    - batch.volcano.sh
    resources:
    - jobs
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - batch.volcano.sh
    resources:
    - cronjobs
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - flow.volcano.sh
    resources:
    - jobflows
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - batch.volcano.sh
    resources:
    - volcanojobs
    verbs:
    - get
    - list
    - watch
    - delete
  - apiGroups:
    - flow.volcano.sh
    resources:
    - jobtemplates
    verbs:
    - list
    - watch
  - apiGroups:
    - batch.volcano.sh
    resources:
    - jobs/status
    verbs:
    - patch
  - apiGroups:
    - batch.volcano.sh
    resources:
    - cronjobs/status
    verbs:
    - patch
  - apiGroups:
    - flow.volcano.sh
    resources:
    - jobflows/status
    verbs:
    - patch
  - apiGroups:
    - batch.volcano.sh
    resources:
    - volcanojobs/status
    verbs:
    - patch
  - apiGroups:
    - flow.volcano.sh
    resources:
    - jobtemplates/status
    verbs:
    - patch
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - queues/status
    verbs:
    - patch
  - apiGroups:
    - batch.volcano.sh
    resources:
    - jobs/finalizers
    verbs:
    - update
  - apiGroups:
    - batch.volcano.sh
    resources:
    - cronjobs/finalizers
    verbs:
    - update
  - apiGroups:
    - flow.volcano.sh
    resources:
    - jobflows/finalizers
    verbs:
    - update
  - apiGroups:
    - batch.volcano.sh
    resources:
    - volcanojobs/finalizers
    verbs:
    - update
  - apiGroups:
    - ''
    resources:
    - pods/finalizers
    verbs:
    - update
  - apiGroups:
    - bus.volcano.sh
    resources:
    - commands
    verbs:
    - list
    - watch
    - delete
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - queues
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - podgroups
    verbs:
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - ''
    resources:
    - pods
    verbs:
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - ''
    resources:
    - persistentvolumeclaims
    verbs:
    - list
    - watch
    - create
  - apiGroups:
    - scheduling.k8s.io
    resources:
    - priorityclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - replicasets
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - statefulsets
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - daemonsets
    verbs:
    - get
  - apiGroups:
    - batch
    resources:
    - jobs
    verbs:
    - get
  - apiGroups:
    - ''
    resources:
    - services
    verbs:
    - get
    - create
    - delete
  - apiGroups:
    - networking.k8s.io
    resources:
    - networkpolicies
    verbs:
    - get
    - create
    - delete
  - apiGroups:
    - ''
    resources:
    - secrets
    verbs:
    - get
    - create
    - update
    - delete
  - apiGroups:
    - ''
    resources:
    - configmaps
    verbs:
    - get
    - list
    - watch
    - create
    - update
    - delete
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - list
    - watch
  - apiGroups:
    - topology.volcano.sh
    resources:
    - hypernodes
    verbs:
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - shard.volcano.sh
    resources:
    - nodeshards
    verbs:
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - config.volcano.sh
    resources:
    - colocationconfigurations
    verbs:
    - list
    - watch
  - apiGroups:
    - topology.volcano.sh
    resources:
    - hypernodes/status
    verbs:
    - patch
  - apiGroups:
    - config.volcano.sh
    resources:
    - colocationconfigurations/status
    verbs:
    - patch
  - apiGroups:
    - ''
    resources:
    - events
    verbs:
    - create
    - patch
  namespace:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    resourceNames:
    - OWN_NAME
    verbs:
    - get
    - watch
    - update
admission:
  cluster:
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - queues
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - batch.volcano.sh
    resources:
    - jobs
    verbs:
    - get
  - apiGroups:
    - ''
    resources:
    - namespaces
    verbs:
    - get
  - apiGroups:
    - scheduling.k8s.io
    resources:
    - priorityclasses
    verbs:
    - get
  - apiGroups:
    - ''
    resources:
    - podtemplates
    verbs:
    - create
  - apiGroups:
    - admissionregistration.k8s.io
    resources:
    - mutatingwebhookconfigurations
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - admissionregistration.k8s.io
    resources:
    - validatingwebhookconfigurations
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - admissionregistration.k8s.io
    resources:
    - mutatingwebhookconfigurations
    resourceNames:
    - volcano-admission-service-jobs-mutate
    - volcano-admission-service-queues-mutate
    - volcano-admission-service-podgroups-mutate
    - volcano-admission-service-pods-mutate
    verbs:
    - update
  - apiGroups:
    - admissionregistration.k8s.io
    resources:
    - validatingwebhookconfigurations
    resourceNames:
    - volcano-admission-service-jobs-validate
    - volcano-admission-service-queues-validate
    - volcano-admission-service-podgroups-validate
    - volcano-admission-service-pods-validate
    - volcano-admission-service-cronjobs-validate
    - volcano-admission-service-hypernodes-validate
    - volcano-admission-service-jobflows-validate
    - volcano-admission-service-jobtemplates-validate
    - volcano-admission-service-volcanojobs-validate
    - volcano-admission-service-hyperjobs-validate
    - volcano-admission-service-commands-validate
    verbs:
    - update
  - apiGroups:
    - authorization.k8s.io
    resources:
    - subjectaccessreviews
    verbs:
    - create
  - apiGroups:
    - ''
    resources:
    - events
    verbs:
    - create
    - patch
  namespace:
  - apiGroups:
    - ''
    resources:
    - secrets
    verbs:
    - create
  - apiGroups:
    - ''
    resources:
    - secrets
    resourceNames:
    - OWN_NAME
    verbs:
    - get
    - list
    - watch
    - update
agent:
  cluster:
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - list
    - watch
    - patch
  - apiGroups:
    - ''
    resources:
    - nodes/status
    verbs:
    - patch
  - apiGroups:
    - ''
    resources:
    - pods/status
    verbs:
    - patch
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - podgroups
    verbs:
    - patch
  - apiGroups:
    - ''
    resources:
    - pods
    verbs:
    - list
    - watch
  - apiGroups:
    - config.volcano.sh
    resources:
    - colocationconfigurations
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - pods/eviction
    verbs:
    - create
  - apiGroups:
    - ''
    resources:
    - events
    verbs:
    - create
    - patch
  namespace:
  - apiGroups:
    - ''
    resources:
    - configmaps
    verbs:
    - create
  - apiGroups:
    - ''
    resources:
    - configmaps
    resourceNames:
    - OWN_NAME
    verbs:
    - list
    - watch
descheduler:
  cluster:
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - pods
    verbs:
    - list
    - watch
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - podgroups
    verbs:
    - list
    - watch
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - list
    - watch
  - apiGroups:
    - scheduling.k8s.io
    resources:
    - priorityclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - batch.volcano.sh
    resources:
    - jobs
    verbs:
    - list
    - watch
  - apiGroups:
    - batch
    resources:
    - jobs
    verbs:
    - list
    - watch
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - queues
    verbs:
    - list
    - watch
  - apiGroups:
    - shard.volcano.sh
    resources:
    - nodeshards
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - persistentvolumes
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - persistentvolumeclaims
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - pods/eviction
    verbs:
    - create
  - apiGroups:
    - ''
    resources:
    - pods/status
    verbs:
    - patch
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - podgroups
    verbs:
    - patch
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - patch
  - apiGroups:
    - ''
    resources:
    - pods
    verbs:
    - patch
  - apiGroups:
    - custom.metrics.k8s.io
    resources:
    - nodes/node_cpu_usage_avg
    verbs:
    - get
  - apiGroups:
    - custom.metrics.k8s.io
    resources:
    - nodes/node_memory_usage_avg
    verbs:
    - get
  - apiGroups:
    - metrics.k8s.io
    resources:
    - pods
    verbs:
    - list
  - apiGroups:
    - ''
    resources:
    - events
    verbs:
    - create
    - patch
  namespace:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    resourceNames:
    - OWN_NAME
    verbs:
    - get
    - watch
    - update
  - apiGroups:
    - ''
    resources:
    - configmaps
    verbs:
    - create
  - apiGroups:
    - ''
    resources:
    - configmaps
    resourceNames:
    - volcano-descheduler-moves
    verbs:
    - get
    - update
dispatcher:
  cluster:
  - apiGroups:
    - batch.volcano.sh
    resources:
    - jobs
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - training.volcano.sh
    resources:
    - hyperjobs
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - queues
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - scheduling.k8s.io
    resources:
    - priorityclasses
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - pumice.io
    resources:
    - memberclusters
    verbs:
    - list
    - watch
  - apiGroups:
    - batch.volcano.sh
    resources:
    - jobs/status
    verbs:
    - patch
  - apiGroups:
    - training.volcano.sh
    resources:
    - hyperjobs/status
    verbs:
    - patch
  - apiGroups:
    - pumice.io
    resources:
    - memberclusters/status
    verbs:
    - patch
  - apiGroups:
    - batch.volcano.sh
    resources:
    - jobs/placement
    verbs:
    - update
  - apiGroups:
    - training.volcano.sh
    resources:
    - hyperjobs/finalizers
    verbs:
    - update
  - apiGroups:
    - bus.volcano.sh
    resources:
    - commands
    verbs:
    - list
    - watch
    - delete
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - pods
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - namespaces
    verbs:
    - get
  - apiGroups:
    - ''
    resources:
    - configmaps
    verbs:
    - get
  - apiGroups:
    - ''
    resources:
    - secrets
    verbs:
    - get
  - apiGroups:
    - ''
    resources:
    - serviceaccounts
    verbs:
    - get
  - apiGroups:
    - ''
    resources:
    - events
    verbs:
    - create
    - patch
  namespace:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    resourceNames:
    - OWN_NAME
    verbs:
    - get
    - watch
    - update
  - apiGroups:
    - ''
    resources:
    - secrets
    verbs:
    - list
    - watch
dashboard:
  cluster:
  - apiGroups:
    - batch.volcano.sh
    resources:
    - jobs
    verbs:
    - list
    - watch
  - apiGroups:
    - batch.volcano.sh
    resources:
    - volcanojobs
    verbs:
    - list
    - watch
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - podgroups
    verbs:
    - list
    - watch
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - queues
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - pods
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - events
    verbs:
    - list
    - watch
  - apiGroups:
    - scheduling.k8s.io
    resources:
    - priorityclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - resourcequotas
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - namespaces
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - persistentvolumes
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - persistentvolumeclaims
    verbs:
    - list
    - watch
  - apiGroups:
    - storage.k8s.io
    resources:
    - storageclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - storage.k8s.io
    resources:
    - csinodes
    verbs:
    - list
    - watch
  - apiGroups:
    - storage.k8s.io
    resources:
    - csidrivers
    verbs:
    - list
    - watch
  - apiGroups:
    - storage.k8s.io
    resources:
    - csistoragecapacities
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - services
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - replicationcontrollers
    verbs:
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - replicasets
    verbs:
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - statefulsets
    verbs:
    - list
    - watch
  - apiGroups:
    - topology.volcano.sh
    resources:
    - hypernodes
    verbs:
    - list
    - watch
  - apiGroups:
    - nodeinfo.volcano.sh
    resources:
    - numatopologies
    verbs:
    - list
    - watch
  - apiGroups:
    - shard.volcano.sh
    resources:
    - nodeshards
    verbs:
    - list
    - watch
  - apiGroups:
    - resource.k8s.io
    resources:
    - deviceclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - resource.k8s.io
    resources:
    - resourceslices
    verbs:
    - list
    - watch
  - apiGroups:
    - resource.k8s.io
    resources:
    - resourceclaims
    verbs:
    - list
    - watch
  - apiGroups:
    - resource.k8s.io
    resources:
    - resourceclaimtemplates
    verbs:
    - list
    - watch
lldp-collector:
  cluster:
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - patch
dispatch-member:
  cluster:
  - apiGroups:
    - batch.volcano.sh
    resources:
    - jobs
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - batch.volcano.sh
    resources:
    - jobs/placement
    verbs:
    - update
  - apiGroups:
    - ''
    resources:
    - nodes
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - pods
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - namespaces
    verbs:
    - get
    - create
  - apiGroups:
    - scheduling.k8s.io
    resources:
    - priorityclasses
    verbs:
    - get
    - create
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - queues
    verbs:
    - get
    - create
    - patch
  - apiGroups:
    - ''
    resources:
    - configmaps
    verbs:
    - get
    - create
    - patch
    - delete
  - apiGroups:
    - ''
    resources:
    - secrets
    verbs:
    - get
    - create
    - patch
    - delete
