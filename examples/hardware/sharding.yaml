# Two nodes go to the scheduler `interactive`, warm ones first, and all the others to `volcano`.
# The controllers need --controllers=*,+sharding-controller.
apiVersion: v1
kind: ConfigMap
metadata:
  name: volcano-sharding-configmap
  namespace: volcano-system
data:
  sharding.yaml: |
    schedulerConfigs:
      - name: interactive
        policies:
          - name: warmup
          - name: node-limit
            arguments: {maxNodes: 2}
      - name: volcano
