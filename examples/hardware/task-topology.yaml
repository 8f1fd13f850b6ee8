# Each parameter server gets a node of its own, and shares it with half of the workers.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: train
  annotations:
    volcano.sh/task-topology-affinity: ps,worker
    volcano.sh/task-topology-anti-affinity: ps
    volcano.sh/task-topology-task-order: ps,worker
spec:
  schedulerName: volcano
  tasks:
  - name: ps
    replicas: 2
    template: &pod
      spec:
        restartPolicy: Never
        containers:
        - name: main
          image: busybox
          command: [sleep, "600"]
          resources:
            requests: {cpu: 500m}
  - name: worker
    replicas: 4
    template: *pod
