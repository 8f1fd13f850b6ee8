# Generated from shared/pumice/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.volcano.sh
  annotations:
    pumice.io/crd-revision: '3'
spec:
  group: scheduling.volcano.sh
  names:
    kind: PodGroup
    listKind: PodGroupList
    plural: podgroups
    singular: podgroup
    shortNames:
    - pg
    - podgroup-v1beta1
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: STATUS
      type: string
      jsonPath: .status.phase
    - name: minMember
      type: integer
      jsonPath: .spec.minMember
    - name: RUNNINGS
      type: integer
      jsonPath: .status.running
    - name: AGE
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: QUEUE
      type: string
      jsonPath: .spec.queue
      priority: 1
    schema:
      openAPIV3Schema:
        description: Pods that are admitted to a queue and placed on nodes together or not at all.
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
            description: What the group needs.
            type: object
            properties:
              minMember:
                description: Pods that must fit before any is bound. Pods join with the annotation scheduling.k8s.io/group-name.
                type: integer
                format: int32
                minimum: 0
              minTaskMember:
                description: The minimum for each role. A pod's role is its volcano.sh/task-spec.
                type: object
                additionalProperties:
                  type: integer
                  format: int32
              minResources:
                description: What the queue must have room for before it admits the group.
                type: object
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
              queue:
                description: The queue to charge. It must be Open and have no child queues.
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                default: default
              priorityClassName:
                description: 'The group''s priority. Absent: the cluster''s default class.'
                type: string
                maxLength: 253
              networkTopology:
                description: Network locality of the whole group.
                type: object
                properties:
                  mode:
                    description: Whether the limit is a demand (hard) or a preference (soft).
                    type: string
                    enum:
                    - hard
                    - soft
                    default: hard
                  highestTierAllowed:
                    description: The highest HyperNode tier that the pods may span.
                    type: integer
                    format: int32
                    minimum: 0
                  highestTierName:
                    description: The same limit by a tierName. Excludes highestTierAllowed.
                    type: string
                    maxLength: 253
              subGroupPolicy:
                description: Splits the group into smaller gangs, each of which starts whole or not at all.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: The name of the policy.
                      type: string
                      maxLength: 253
                    labelSelector:
                      description: The pods that the policy covers.
                      type: object
                      properties:
                        matchLabels:
                          description: Labels that must have these values.
                          type: object
                          additionalProperties:
                            type: string
                        matchExpressions:
                          description: Requirements that must all hold.
                          type: array
                          items:
                            type: object
                            required:
                            - key
                            - operator
                            properties:
                              key:
                                description: The label to examine.
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                type: string
                              values:
                                description: The values for In and NotIn; empty for the other operators.
                                type: array
                                items:
                                  type: string
                    matchLabelKeys:
                      description: Covered pods with equal values for these labels form one subgroup.
                      type: array
                      items:
                        type: string
                    subGroupSize:
                      description: Pods in each subgroup.
                      type: integer
                      format: int32
                      minimum: 1
                      default: 1
                    minSubGroups:
                      description: Subgroups that must fit together.
                      type: integer
                      format: int32
                      minimum: 0
                      default: 0
                    networkTopology:
                      description: Network locality inside each subgroup.
                      type: object
                      properties:
                        mode:
                          description: Whether the limit is a demand (hard) or a preference (soft).
                          type: string
                          enum:
                          - hard
                          - soft
                          default: hard
                        highestTierAllowed:
                          description: The highest HyperNode tier that the pods may span.
                          type: integer
                          format: int32
                          minimum: 0
                        highestTierName:
                          description: The same limit by a tierName. Excludes highestTierAllowed.
                          type: string
                          maxLength: 253
          status:
            description: What the scheduler has decided.
            type: object
            properties:
              phase:
                description: Pending until the queue admits the group, Inqueue until minMember pods are placed.
                type: string
                enum:
                - Pending
                - Inqueue
                - Running
                - Unknown
                - Completed
              running:
                description: Members that are Running.
                type: integer
                format: int32
                minimum: 0
              succeeded:
                description: Members that have succeeded.
                type: integer
                format: int32
                minimum: 0
              failed:
                description: Members that have failed.
                type: integer
                format: int32
                minimum: 0
              conditions:
                description: Whether the group is placed, and if not, why.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: Unschedulable or Scheduled.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    transitionID:
                      description: Identifies the decision behind the condition.
                      type: string
                    lastTransitionTime:
                      description: When the condition last changed.
                      type: string
                      format: date-time
                    reason:
                      description: The kind of cause, such as NotEnoughResources.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
