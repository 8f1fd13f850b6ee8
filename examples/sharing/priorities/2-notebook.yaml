# One GPU, at once, for a working day at most.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: notebook
  annotations:
    pumice.io/max-run-time: 8h
spec:
  queue: lab
  priorityClassName: interactive
  tasks:
    - name: worker
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "3600"]
              resources:
                limits: {cpu: "1", nvidia.com/gpu: "1"}
