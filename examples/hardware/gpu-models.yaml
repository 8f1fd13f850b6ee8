# A queue with a limit for each GPU model, and a job that prefers H100s but also takes A100s.
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: vision
  annotations:
    volcano.sh/card.quota: '{"NVIDIA-H100-80GB-HBM3": 4, "NVIDIA-A100-SXM4-80GB": 16}'
spec:
  weight: 1
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: segment
  annotations:
    volcano.sh/card.name: NVIDIA-H100-80GB-HBM3|NVIDIA-A100-SXM4-80GB
spec:
  queue: vision
  tasks:
    - name: worker
      replicas: 4
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "600"]
              resources:
                limits: {cpu: 1, nvidia.com/gpu: 2}
