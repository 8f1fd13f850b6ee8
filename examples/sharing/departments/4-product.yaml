# The other department's GPUs were never in use.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: rank
  namespace: product
spec:
  queue: product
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
