# A service that reserves 7 CPUs and uses one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      annotations:
        volcano.sh/qos-level: LS
        pumice.io/simulated-usage: cpu=1,memory=4Gi # read only by the sandbox
    spec:
      schedulerName: volcano
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: "7", memory: 16Gi}
