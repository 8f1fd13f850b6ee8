# All 32 GPUs. It waits for the running jobs to end, and is then not evicted.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: benchmark
  annotations:
    volcano.sh/preemptable: "false"
    pumice.io/max-run-time: 4h
spec:
  queue: lab
  priorityClassName: exclusive
  tasks:
    - name: worker
      replicas: 4
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "3600"]
              resources:
                limits: {cpu: "1", nvidia.com/gpu: "8"}
