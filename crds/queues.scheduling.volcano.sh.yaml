# Generated from shared/pumice/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.scheduling.volcano.sh
  annotations:
    pumice.io/crd-revision: '3'
spec:
  group: scheduling.volcano.sh
  names:
    kind: Queue
    listKind: QueueList
    plural: queues
    singular: queue
    shortNames:
    - q
    - queue-v1beta1
  scope: Cluster
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: PARENT
      type: string
      jsonPath: .spec.parent
    schema:
      openAPIV3Schema:
        description: A share of the cluster. Every Job and PodGroup is charged to one queue.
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
            description: The queue's share and limits.
            type: object
            properties:
              weight:
                description: The queue's share relative to other queues, under proportion or hierarchical drf.
                type: integer
                format: int32
                minimum: 1
                maximum: 65535
                default: 1
              capability:
                description: A ceiling on what the queue and its descendants hold. An unlisted resource has none.
                type: object
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
              deserved:
                description: The queue's entitlement under the capacity plugin. Others borrow what it leaves idle, and it
                  can reclaim that.
                type: object
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
              guarantee:
                description: Resources held back from other queues.
                type: object
                properties:
                  resource:
                    description: The amounts. None may exceed deserved.
                    type: object
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
              reclaimable:
                description: Whether other queues may evict this one's pods when it is over its share.
                type: boolean
              priority:
                description: Queues of higher priority are served first, and reclaimed from last.
                type: integer
                format: int32
                minimum: 0
              parent:
                description: 'The parent queue. Default: root.'
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
              affinity:
                description: Node groups for the queue's pods, under the nodegroup plugin.
                type: object
                properties:
                  nodeGroupAffinity:
                    description: Node groups to use.
                    type: object
                    properties:
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: Node groups for which the rule is a demand.
                        type: array
                        items:
                          type: string
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: Node groups for which the rule is a preference.
                        type: array
                        items:
                          type: string
                  nodeGroupAntiAffinity:
                    description: Node groups to avoid.
                    type: object
                    properties:
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: Node groups for which the rule is a demand.
                        type: array
                        items:
                          type: string
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: Node groups for which the rule is a preference.
                        type: array
                        items:
                          type: string
              dequeueStrategy:
                description: Whether a blocked job holds up those behind it (fifo) or not (traverse).
                type: string
                enum:
                - fifo
                - traverse
                default: traverse
              extendClusters:
                description: Other clusters. If any is listed, the queue's jobs and pods are marked volcano.sh/job-forwarding.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: The name of the cluster.
                      type: string
                    weight:
                      description: The cluster's share of the forwarded jobs.
                      type: integer
                      format: int32
                    capacity:
                      description: What the cluster offers.
                      type: object
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                        x-kubernetes-int-or-string: true
              type:
                description: A free-form type. Has no effect in this release of Pumice.
                type: string
                maxLength: 253
          status:
            description: The queue's state and use.
            type: object
            properties:
              state:
                description: Only an Open queue takes new jobs; no state yet means Open. A Command opens or closes it.
                type: string
                enum:
                - Open
                - Closing
                - Closed
                - Unknown
              allocated:
                description: What the queue's placed, unfinished pods request, and their number.
                type: object
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
              deserved:
                description: The share of the cluster that the scheduler has computed for the queue.
                type: object
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
              share:
                description: The largest ratio of allocated to deserved, as a decimal. Above 1 the queue is borrowing. Without
                  deserved, it is the ratio to the whole cluster.
                type: string
              problems:
                description: Settings of the queue that are wrong or have no effect.
                type: array
                items:
                  type: string
              pending:
                description: PodGroups that wait to be admitted.
                type: integer
                format: int32
                minimum: 0
              inqueue:
                description: PodGroups that are admitted and wait for nodes.
                type: integer
                format: int32
                minimum: 0
              running:
                description: PodGroups that are Running.
                type: integer
                format: int32
                minimum: 0
              unknown:
                description: PodGroups whose phase is Unknown.
                type: integer
                format: int32
                minimum: 0
              completed:
                description: PodGroups that are Completed.
                type: integer
                format: int32
                minimum: 0
              reservation:
                description: Never written.
                type: object
                properties:
                  nodes:
                    description: Reserved nodes.
                    type: array
                    items:
                      type: string
                  resource:
                    description: Reserved resources.
                    type: object
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
