# This would take serving past its share, so it may only borrow what is idle.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: extra
spec:
  queue: serving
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
