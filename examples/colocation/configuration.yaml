# Settings for the agent on every labelled node. What is left out keeps its default: idle room is offered, and offline
# pods are evicted at 80% of the CPU or 60% of the memory.
apiVersion: config.volcano.sh/v1alpha1
kind: ColocationConfiguration
metadata:
  name: nodes
  namespace: default
spec:
  cpuQosConfig: {enable: true}
  # Below the eviction watermark, or a throttled node would sit right at it.
  cpuThrottlingConfig: {enable: true, cpuThrottlingThreshold: 70}
