# Generated from shared/pumice/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: memberclusters.pumice.io
  annotations:
    pumice.io/crd-revision: '3'
spec:
  group: pumice.io
  names:
    kind: MemberCluster
    listKind: MemberClusterList
    plural: memberclusters
    singular: membercluster
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: READY
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: REASON
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: NODES
      type: integer
      jsonPath: .status.nodes
    - name: JOBS
      type: integer
      jsonPath: .status.jobs
    - name: FREE-CPU
      type: string
      jsonPath: .status.free.cpu
    - name: AGE
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: UNSCHEDULABLE
      type: boolean
      jsonPath: .spec.unschedulable
      priority: 1
    - name: MESSAGE
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: A cluster to which this one may dispatch Jobs. Jobs choose members by name or by these objects' labels.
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
            description: How to reach the member.
            type: object
            properties:
              secretName:
                description: The Secret that holds the member's kubeconfig, in the namespace where Pumice is installed.
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
              secretKey:
                description: The key of the kubeconfig in that Secret.
                type: string
                maxLength: 253
                default: kubeconfig
              hub:
                description: The member is this cluster itself. In place of secretName.
                type: boolean
              unschedulable:
                description: Send no more jobs. Those that are there go on.
                type: boolean
          status:
            description: Its health and its room.
            type: object
            properties:
              conditions:
                description: Ready, and if the member is not, why.
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      description: What the condition is about, in CamelCase.
                      type: string
                    status:
                      description: Whether the condition holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    observedGeneration:
                      description: The generation of the object that was examined.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                    reason:
                      description: The cause of the last change, in CamelCase.
                      type: string
                    message:
                      description: The cause of the last change, for people.
                      type: string
              clusterId:
                description: The UID of the member's kube-system namespace, which identifies it.
                type: string
              nodes:
                description: Nodes that are ready and not cordoned.
                type: integer
                format: int32
                minimum: 0
              allocatable:
                description: What those nodes offer.
                type: object
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
              free:
                description: What is left after their pods, and the dispatched pods that are not bound.
                type: object
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
              jobs:
                description: Jobs that were sent to the member and have not ended.
                type: integer
                format: int32
                minimum: 0
