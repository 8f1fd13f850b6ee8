# A Ray cluster that runs until it is deleted. The plugin writes each container's `ray start` command, and makes a
# Service for the head:
#   kubectl port-forward service/ray-head-svc 8265
#   ray job submit --address http://localhost:8265 --working-dir . -- python my_script.py
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: ray
spec:
  plugins:
    ray: [] # expects tasks, and containers, named head and worker
  tasks:
    - name: head
      replicas: 1
      policies:
        # The head holds the cluster's state. A lost worker is simply replaced.
        - {event: PodEvicted, action: RestartJob}
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: head
              image: rayproject/ray:2.49.0
              resources:
                limits: {cpu: "2", memory: 8Gi}
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: worker
              image: rayproject/ray:2.49.0
              resources:
                limits: {cpu: "4", memory: 8Gi}
