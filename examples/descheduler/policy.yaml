# Relieves hot nodes, and frees GPU nodes for gangs that wait. See docs/descheduler.md.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictPerNode: 8
profiles:
- name: default
  pluginConfig:
  - name: DefaultEvictor
    args:
      ignorePvcPods: true
      priorityThreshold: {value: 10000}
  - name: LoadAware
    args:
      metrics: {type: prometheus, address: "http://prometheus.monitoring:9090"}
      thresholds: {cpu: 30, memory: 30}
      targetThresholds: {cpu: 80, memory: 85}
      evictableNamespaces: {exclude: [kube-system]}
  - name: FreeNodesForGangs
    args:
      waitingTime: 2m
      evictableNamespaces: {exclude: [kube-system]}
  plugins:
    balance:
      enabled: [LoadAware, FreeNodesForGangs]
