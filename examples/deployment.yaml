# An ordinary Deployment whose three pods start as a gang. Its PodGroup is made for it.
#   pumice demo -f examples/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
  annotations:
    scheduling.volcano.sh/group-min-member: "3"
spec:
  replicas: 3
  selector:
    matchLabels: {app: inference}
  template:
    metadata:
      labels: {app: inference}
    spec:
      schedulerName: volcano
      containers:
        - name: main
          image: busybox
          command: [sleep, infinity]
          resources:
            limits: {cpu: "2", nvidia.com/gpu: "1"}
