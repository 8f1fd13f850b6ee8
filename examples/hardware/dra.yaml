# A gang of two workers, each with two large GPUs of one NUMA node. See docs/dra.md.
# A DRA driver brings the class and the slices. For a cluster without one, dra-devices.yaml has made-up ones.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: two-large-gpus
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.example.com
            count: 2
            selectors:
              - cel:
                  expression: device.capacity["gpu.example.com"].memory.compareTo(quantity("80Gi")) >= 0
      constraints:
        - matchAttribute: gpu.example.com/numa
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: train
spec:
  minAvailable: 2
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata:
          annotations:
            pumice.io/simulated-run-time: 2s
        spec:
          restartPolicy: Never
          resourceClaims:
            - name: gpus
              resourceClaimTemplateName: two-large-gpus
          containers:
            - name: worker
              image: busybox:1.37
              command: [env]
              resources:
                requests:
                  cpu: "1"
                claims:
                  - name: gpus
