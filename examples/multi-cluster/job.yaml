# Every job of the queue `global` is dispatched, and together they hold at most 16 CPUs on all members.
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: global
  annotations:
    pumice.io/dispatch: "true"
spec:
  capability: {cpu: 16}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: roaming-settings
data:
  EPOCHS: "3"
---
# An ordinary job. It goes whole to a member that fits it, and its ConfigMap goes with it.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: roaming
spec:
  queue: global
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata:
          annotations:
            pumice.io/simulated-run-time: 2s
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sh, -c, "echo training for $EPOCHS epochs"]
              envFrom:
                - configMapRef: {name: roaming-settings}
              resources:
                requests: {cpu: 4}
