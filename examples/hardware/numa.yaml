# On a real cluster an exporter on each node writes its Numatopology. This one is for a node n0 with 8 CPUs.
apiVersion: nodeinfo.volcano.sh/v1alpha1
kind: Numatopology
metadata:
  name: n0
spec:
  policies:
    CPUManagerPolicy: static
    TopologyManagerPolicy: single-numa-node
  resReserved:
    cpu: 500m
  numares:
    cpu: {allocatable: 0-7, capacity: 8}
  cpuDetail:
    "0": {numa: 0, socket: 0, core: 0}
    "1": {numa: 0, socket: 0, core: 0}
    "2": {numa: 0, socket: 0, core: 1}
    "3": {numa: 0, socket: 0, core: 1}
    "4": {numa: 1, socket: 1, core: 0}
    "5": {numa: 1, socket: 1, core: 0}
    "6": {numa: 1, socket: 1, core: 1}
    "7": {numa: 1, socket: 1, core: 1}
---
# Each solver gets three CPUs of one NUMA node to itself.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: solve
spec:
  schedulerName: volcano
  tasks:
  - name: solver
    replicas: 2
    topologyPolicy: single-numa-node
    template:
      spec:
        restartPolicy: Never
        containers:
        - name: main
          image: busybox
          command: [sleep, "600"]
          resources:
            limits: {cpu: 3, memory: 1Gi}
