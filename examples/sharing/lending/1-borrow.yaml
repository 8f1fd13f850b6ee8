# An elastic job: it needs 2 workers of 4 GPUs, and can use 8.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: sweep
spec:
  queue: training
  minAvailable: 2
  tasks:
    - name: worker
      replicas: 8
      minAvailable: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "3600"]
              resources:
                limits: {cpu: "1", nvidia.com/gpu: "4"}
