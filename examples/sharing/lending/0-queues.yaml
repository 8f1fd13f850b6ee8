# Each queue owns 16 of 32 GPUs. Serving never lends 4 of its own.
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: serving
spec:
  deserved: {nvidia.com/gpu: "16"}
  guarantee:
    resource: {nvidia.com/gpu: "4"}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: training
spec:
  deserved: {nvidia.com/gpu: "16"}
