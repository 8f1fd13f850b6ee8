# Eight workers that start together or not at all.
#   pumice demo -f examples/gang.yaml
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: train
spec:
  schedulerName: volcano
  minAvailable: 8
  tasks:
    - name: worker
      replicas: 8
      template:
        metadata:
          annotations:
            pumice.io/simulated-run-time: 3s # read only by simulated nodes
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "3"]
              resources:
                limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "2"}
