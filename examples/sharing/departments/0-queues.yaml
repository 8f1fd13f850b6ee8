# Two departments share 32 GPUs. Research has two teams, and never holds more than 24. Parents come first.
apiVersion: v1
kind: Namespace
metadata:
  name: vision
---
apiVersion: v1
kind: Namespace
metadata:
  name: speech
---
apiVersion: v1
kind: Namespace
metadata:
  name: product
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: research
spec:
  deserved: {nvidia.com/gpu: "24"}
  capability: {nvidia.com/gpu: "24"}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: vision
  annotations:
    pumice.io/allowed-namespaces: vision
spec:
  parent: research
  deserved: {nvidia.com/gpu: "16"}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: speech
  annotations:
    pumice.io/allowed-namespaces: speech
spec:
  parent: research
  deserved: {nvidia.com/gpu: "8"}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: product
  annotations:
    pumice.io/allowed-namespaces: product
spec:
  deserved: {nvidia.com/gpu: "8"}
