# The descheduler's policy, unless custom.descheduler_config_override is set. The chart fills in LoadAware's `metrics`.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: default
    pluginConfig:
      - name: DefaultEvictor
        args:
          ignorePvcPods: true
          nodeFit: true
          priorityThreshold: {value: 10000}
      - name: LoadAware
        args:
          evictableNamespaces: {exclude: [kube-system]}
          thresholds: {cpu: 30, memory: 30}
          targetThresholds: {cpu: 80, memory: 85}
    plugins:
      balance:
        enabled: [LoadAware]
