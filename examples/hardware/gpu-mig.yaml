# Dynamic MIG: three pods each get a 2g.20gb instance of one A100. Try it with:
#   pumice simulate -f gpu-mig.yaml --scheduler-conf gpu-sharing.conf
apiVersion: v1
kind: ConfigMap
metadata:
  name: volcano-vgpu-device-config
  namespace: kube-system
data:
  device-config.yaml: |
    nvidia:
      resourceCountName: volcano.sh/vgpu-number
      resourceMemoryName: volcano.sh/vgpu-memory
      resourceMemoryPercentageName: volcano.sh/vgpu-memory-percentage
      resourceCoreName: volcano.sh/vgpu-cores
      knownMigGeometries:
        - models: [A100-SXM4-80GB]
          allowedGeometries:
            - group: small
              geometries:
                - {name: 1g.10gb, memory: 10240, count: 7}
            - group: medium
              geometries:
                - {name: 2g.20gb, memory: 20480, count: 3}
                - {name: 1g.10gb, memory: 10240, count: 1}
---
# It stands in for a real node, on which the vGPU device plugin writes the annotation and the resources.
apiVersion: v1
kind: Node
metadata:
  name: a100
  annotations:
    volcano.sh/node-vgpu-register: "GPU-m,7,81920,NVIDIA-A100-SXM4-80GB,true,mig:"
status:
  allocatable:
    cpu: "16"
    memory: 64Gi
    pods: "110"
    volcano.sh/vgpu-number: "7"
    volcano.sh/vgpu-memory: "81920"
    volcano.sh/vgpu-cores: "100"
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: tune
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 3
  tasks:
    - name: trial
      replicas: 3
      template:
        metadata:
          annotations:
            volcano.sh/vgpu-mode: mig
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "3600"]
              resources:
                limits:
                  cpu: "1"
                  volcano.sh/vgpu-number: "1"
                  volcano.sh/vgpu-memory: "16000"
