# Speech takes its 8 GPUs back from vision.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: transcribe
  namespace: speech
spec:
  queue: speech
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
