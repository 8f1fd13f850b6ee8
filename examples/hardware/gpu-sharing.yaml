# Four pods share the two cards of one node. Try it with:
#   pumice simulate -f gpu-sharing.yaml --scheduler-conf gpu-sharing.conf
# The Node stands in for a real one, on which the vGPU device plugin writes the annotation and the resources.
apiVersion: v1
kind: Node
metadata:
  name: t4
  annotations:
    volcano.sh/node-vgpu-register: "GPU-a,10,16384,NVIDIA-Tesla T4,true,hami-core:GPU-b,10,16384,NVIDIA-Tesla T4,true,hami-core:"
status:
  allocatable:
    cpu: "16"
    memory: 64Gi
    pods: "110"
    volcano.sh/vgpu-number: "20"
    volcano.sh/vgpu-memory: "32768"
    volcano.sh/vgpu-cores: "200"
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: serve
spec:
  schedulerName: volcano
  queue: default
  minAvailable: 4
  tasks:
    - name: model
      replicas: 4
      template:
        metadata:
          annotations:
            nvidia.com/use-gputype: T4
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
                  volcano.sh/vgpu-memory: "7000"
                  volcano.sh/vgpu-cores: "40"
