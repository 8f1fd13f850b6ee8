# Three sources of HyperNodes. Enable the one that fits your network, and see the result with `kubectl get hypernodes`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: volcano-controller-configmap
  namespace: volcano-system
data:
  volcano-controller.conf: |
    networkTopologyDiscovery:
      - source: label
        enabled: false
        config:
          networkTopologyTypes:
            fabric:
              - nodeLabel: example.com/spine
              - nodeLabel: example.com/rack
              - nodeLabel: kubernetes.io/hostname
      - source: ufm
        enabled: false
        interval: 10m
        credentials:
          secretRef: {name: ufm-login}
        config:
          endpoint: https://ufm.example:8080
      - source: roce
        enabled: true
        config:
          interfaces: ["ens*"]
