# It would fit where a nightly job has ended, but that room is kept for the benchmark.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: report
spec:
  queue: lab
  priorityClassName: nightly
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
                limits: {cpu: "1", nvidia.com/gpu: "4"}
