# Two racks under one spine, and a job whose two partitions each stay in one rack. Each node needs 8 GPUs.
apiVersion: topology.volcano.sh/v1alpha1
kind: HyperNode
metadata: {name: rack-a}
spec:
  tier: 1
  tierName: rack
  members:
    - type: Node
      selector: {regexMatch: {pattern: "^node-[01]$"}}
---
apiVersion: topology.volcano.sh/v1alpha1
kind: HyperNode
metadata: {name: rack-b}
spec:
  tier: 1
  tierName: rack
  members:
    - type: Node
      selector: {exactMatch: {name: node-2}}
    - type: Node
      selector: {exactMatch: {name: node-3}}
---
apiVersion: topology.volcano.sh/v1alpha1
kind: HyperNode
metadata: {name: spine}
spec:
  tier: 2
  tierName: spine
  members:
    - type: HyperNode
      selector: {exactMatch: {name: rack-a}}
    - type: HyperNode
      selector: {exactMatch: {name: rack-b}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: pipeline}
spec:
  schedulerName: volcano
  networkTopology: {mode: hard, highestTierName: spine}
  tasks:
    - name: stage
      replicas: 4
      partitionPolicy:
        totalPartitions: 2
        partitionSize: 2
        networkTopology: {mode: hard, highestTierAllowed: 1}
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "3600"]
              resources:
                limits: {nvidia.com/gpu: 8}
