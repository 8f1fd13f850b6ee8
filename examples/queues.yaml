# Two queues. The interns may hold 8 GPUs at most, so one of their two jobs waits for the other.
#   pumice demo -f examples/queues.yaml
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: research
spec:
  weight: 3
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: interns
spec:
  weight: 1
  capability:
    nvidia.com/gpu: "8"
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: ablation
spec:
  queue: research
  tasks:
    - name: worker
      replicas: 4
      template:
        metadata:
          annotations:
            pumice.io/simulated-run-time: 3s
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "3"]
              resources:
                limits: {cpu: "1", nvidia.com/gpu: "1"}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: first-try
spec:
  queue: interns
  tasks:
    - name: worker
      replicas: 8
      template:
        metadata:
          annotations:
            pumice.io/simulated-run-time: 3s
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "3"]
              resources:
                limits: {cpu: "1", nvidia.com/gpu: "1"}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: second-try
spec:
  queue: interns
  tasks:
    - name: worker
      replicas: 8
      template:
        metadata:
          annotations:
            pumice.io/simulated-run-time: 3s
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "3"]
              resources:
                limits: {cpu: "1", nvidia.com/gpu: "1"}
