# It waits, though 8 GPUs are idle: the department is at its capability.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: track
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
