# Generated from the add-ons' constants by `make generate`. Do not edit.
agent:
  labels:
  - volcano.sh/oversubscription
  annotations:
  - pumice.io/agent-changes
  taints:
  - volcano.sh/offline-job-evicting
  resources:
  - kubernetes.io/batch-cpu
  - kubernetes.io/batch-memory
  conditions:
  - ColocationReady
descheduler:
  taints:
  - pumice.io/freed-for
  tolerations:
  - pumice.io/freed-for
evictedPod:
  conditions:
  - pumice.io/Evicted
evictedGroup:
  annotations:
  - pumice.io/last-eviction
