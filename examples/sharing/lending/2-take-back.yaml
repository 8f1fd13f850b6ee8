# Serving asks for all 16 of its GPUs.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: launch
spec:
  queue: serving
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
                limits: {cpu: "1", nvidia.com/gpu: "4"}
