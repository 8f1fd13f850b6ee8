# Generated from shared/pumice/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeshards.shard.volcano.sh
  annotations:
    pumice.io/crd-revision: '3'
spec:
  group: shard.volcano.sh
  names:
    kind: NodeShard
    listKind: NodeShardList
    plural: nodeshards
    singular: nodeshard
    shortNames:
    - nsh
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: AGE
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The nodes that the scheduler of the same name may use, when several schedulers share a cluster.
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
            description: The assignment.
            type: object
            required:
            - nodesDesired
            properties:
              nodesDesired:
                description: The nodes assigned to the shard.
                type: array
                items:
                  type: string
          status:
            description: How far the scheduler follows it.
            type: object
            properties:
              nodesInUse:
                description: Nodes that the scheduler uses now.
                type: array
                items:
                  type: string
              nodesToAdd:
                description: Nodes that are assigned but not yet in use.
                type: array
                items:
                  type: string
              nodesToRemove:
                description: Nodes that are in use but no longer assigned.
                type: array
                items:
                  type: string
              lastUpdateTime:
                description: When the scheduler last wrote this status.
                type: string
                format: date-time
