# Two gangs of 16 GPUs fill the cluster.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: retrain
spec:
  queue: lab
  priorityClassName: nightly
  maxRetry: 1 # a preemption spends no retry
  policies:
    - {event: PodEvicted, action: RestartJob}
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
                limits: {cpu: "1", nvidia.com/gpu: "8"}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: evaluate
spec:
  queue: lab
  priorityClassName: nightly
  maxRetry: 1 # a preemption spends no retry
  policies:
    - {event: PodEvicted, action: RestartJob}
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
                limits: {cpu: "1", nvidia.com/gpu: "8"}
