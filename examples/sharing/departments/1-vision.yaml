# Three gangs of 8 GPUs: the team's own 16, and the 8 that speech leaves idle.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: classify
  namespace: vision
spec:
  queue: vision
  tasks:
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "3600"]
              resources:
                limits: {cpu: "1", nvidia.com/gpu: "4"}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: detect
  namespace: vision
spec:
  queue: vision
  tasks:
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "3600"]
              resources:
                limits: {cpu: "1", nvidia.com/gpu: "4"}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: segment
  namespace: vision
spec:
  queue: vision
  tasks:
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "3600"]
              resources:
                limits: {cpu: "1", nvidia.com/gpu: "4"}
