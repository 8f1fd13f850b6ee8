# A made-up node with what a DRA driver would publish for it, for `pumice simulate` and the sandbox.
apiVersion: v1
kind: Node
metadata:
  name: gpu-node
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpu.example.com
spec:
  selectors:
    - cel:
        expression: device.driver == "gpu.example.com"
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: gpu-node
spec:
  driver: gpu.example.com
  nodeName: gpu-node
  pool: {name: gpu-node, generation: 1, resourceSliceCount: 1}
  devices:
    - {name: gpu-0, attributes: {numa: {int: 0}}, capacity: {memory: {value: 40Gi}}}
    - {name: gpu-1, attributes: {numa: {int: 0}}, capacity: {memory: {value: 80Gi}}}
    - {name: gpu-2, attributes: {numa: {int: 1}}, capacity: {memory: {value: 80Gi}}}
    - {name: gpu-3, attributes: {numa: {int: 0}}, capacity: {memory: {value: 80Gi}}}
    - {name: gpu-4, attributes: {numa: {int: 1}}, capacity: {memory: {value: 80Gi}}}
