# Three steps, each a job made from the JobTemplate of its name: prepare, then fit and baseline side by side.
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: prepare
spec:
  tasks:
    - name: main
      replicas: 1
      template:
        metadata:
          annotations:
            pumice.io/simulated-run-time: 1s # read only by simulated nodes
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [echo, preparing the data]
              resources:
                limits: {cpu: "1", memory: 1Gi}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: fit
spec:
  tasks:
    - name: worker
      replicas: 4
      template:
        metadata:
          annotations:
            pumice.io/simulated-run-time: 1s
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [echo, fitting part $(VOLCANO_TASK_INDEX)]
              resources:
                limits: {cpu: "4", memory: 8Gi}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobTemplate
metadata:
  name: baseline
spec:
  tasks:
    - name: main
      replicas: 1
      template:
        metadata:
          annotations:
            pumice.io/simulated-run-time: 1s
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [echo, scoring the baseline]
              resources:
                limits: {cpu: "1", memory: 1Gi}
---
apiVersion: flow.volcano.sh/v1alpha1
kind: JobFlow
metadata:
  name: pipeline
spec:
  jobRetainPolicy: retain # `delete` removes the jobs once the flow has succeeded
  flows:
    - name: prepare
    - name: fit
      dependsOn: {targets: [prepare]}
    - name: baseline
      dependsOn: {targets: [prepare]}
