# A job that runs on what the service leaves idle. The admission rule turns its CPU and memory into batch resources.
# An evicted pod is created again, and waits until a node has room.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: crunch
  annotations:
    volcano.sh/qos-level: BE
spec:
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata:
          annotations:
            pumice.io/simulated-usage: cpu=3,memory=2Gi # read only by the sandbox
        spec:
          restartPolicy: Never
          containers:
            - name: worker
              image: busybox:1.37
              command: [sh, -c, "while :; do :; done"]
              resources:
                limits: {cpu: "3", memory: 4Gi}
