# This is refused: the queue belongs to another team.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: stray
  namespace: vision
spec:
  queue: speech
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
