# Made-up nodes for the examples that bring none, as device plugins and exporters would describe them.
# For ascend-hami.yaml: two Atlas A2 cards.
apiVersion: v1
kind: Node
metadata:
  name: atlas-a2
  annotations:
    hami.io/node-register-Ascend910B2: >-
      [{"id": "npu-a", "count": 4, "devmem": 65536, "devcore": 24, "health": true},
       {"id": "npu-b", "count": 4, "devmem": 65536, "devcore": 24, "health": true}]
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110", huawei.com/Ascend910B2: "8"}
---
# For ascend-mindcluster.yaml: two 310P chips, of which the inventory lists one as faulty.
apiVersion: v1
kind: Node
metadata:
  name: atlas-310p
  labels:
    accelerator: huawei-Ascend310P
    servertype: Ascend310P-8
    node.kubernetes.io/npu.chip.name: 310P3
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110", huawei.com/npu-core: "16"}
---
apiVersion: v1
kind: Namespace
metadata:
  name: mindx-dl
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-info-device-0
  namespace: mindx-dl
  labels: {mx-consumer-volcano: "true"}
data:
  cluster-info-device-0: >-
    {"mindx-dl-deviceinfo-atlas-310p": {"DeviceList": {
      "huawei.com/Ascend310P": "Ascend310P-0,Ascend310P-1",
      "huawei.com/Ascend310P-Unhealthy": "Ascend310P-0"}}}
---
# For gpu-models.yaml.
apiVersion: v1
kind: Node
metadata:
  name: hopper
  labels: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: ampere
  labels: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110", nvidia.com/gpu: "8"}
---
# For numa.yaml.
apiVersion: v1
kind: Node
metadata:
  name: n0
status:
  allocatable: {cpu: 7500m, memory: 64Gi, pods: "110"}
