# A scheduler configuration that steers the replacements of evicted pods to the coolest nodes.
actions: enqueue, allocate, backfill
tiers:
- plugins:
  - name: priority
  - name: gang
  - name: conformance
- plugins:
  - name: overcommit
  - name: drf
  - name: predicates
  - name: proportion
  - name: nodeorder
  - name: usage
    arguments:
      usage.weight: 5
      thresholds: {cpu: 80, mem: 85}
metrics:
  type: prometheus
  address: http://prometheus.monitoring:9090
  interval: 30s
