# Three kinds of work in one queue. Preemption works only within a queue.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: interactive
value: 1000
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: exclusive
value: 500
preemptionPolicy: Never # it goes before nightly work, but evicts none
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: nightly
value: 100
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: lab
  annotations:
    pumice.io/max-priority: "1000"
spec:
  weight: 1
