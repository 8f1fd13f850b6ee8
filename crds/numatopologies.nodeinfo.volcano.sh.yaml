# Generated from shared/pumice/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: numatopologies.nodeinfo.volcano.sh
  annotations:
    pumice.io/crd-revision: '3'
spec:
  group: nodeinfo.volcano.sh
  names:
    kind: Numatopology
    listKind: NumatopologyList
    plural: numatopologies
    singular: numatopology
    shortNames:
    - numatopo
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        description: The NUMA layout of the node of the same name, as an exporter on that node reports it.
        type: object
        properties:
          apiVersion:
            description: The API group and version of the object.
            type: string
          kind:
            description: The kind of the object.
            type: string
          metadata:
            type: object
          spec:
            description: The node's policies and CPUs.
            type: object
            properties:
              policies:
                description: The kubelet's CPUManagerPolicy and TopologyManagerPolicy.
                type: object
                additionalProperties:
                  type: string
              resReserved:
                description: What the node keeps back, by resource.
                type: object
                additionalProperties:
                  type: string
              numares:
                description: What the node offers, by resource.
                type: object
                additionalProperties:
                  type: object
                  properties:
                    allocatable:
                      description: What is free; for CPUs a set such as 0-3,8.
                      type: string
                    capacity:
                      description: How many there are.
                      type: integer
                      minimum: 0
              cpuDetail:
                description: Where each CPU is, by CPU id.
                type: object
                additionalProperties:
                  type: object
                  properties:
                    numa:
                      description: The CPU's NUMA node.
                      type: integer
                      minimum: 0
                    socket:
                      description: The CPU's socket.
                      type: integer
                      minimum: 0
                    core:
                      description: The CPU's core.
                      type: integer
                      minimum: 0
