# Generated from shared/pumice/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: colocationconfigurations.config.volcano.sh
  annotations:
    pumice.io/crd-revision: '2'
spec:
  group: config.volcano.sh
  names:
    kind: ColocationConfiguration
    listKind: ColocationConfigurationList
    plural: colocationconfigurations
    singular: colocationconfiguration
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: Memory protection and throttling for the selected pods. This release of Pumice stores objects of this
          kind, but nothing acts on them.
        type: object
        required:
        - spec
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
            description: The pods and their settings. This release of Pumice stores objects of this kind, but nothing acts
              on them.
            type: object
            properties:
              selector:
                description: The pods of this namespace that are configured. Absent means none, and {} means all.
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
              memoryQos:
                description: The pods' cgroup memory settings.
                type: object
                properties:
                  highRatio:
                    description: memory.high as a percentage of the container's limit. 100 means no throttling.
                    type: integer
                    minimum: 0
                    maximum: 100
                    default: 100
                  lowRatio:
                    description: memory.low as a percentage of the container's request.
                    type: integer
                    minimum: 0
                    maximum: 100
                    default: 0
                  minRatio:
                    description: memory.min as a percentage of the container's request.
                    type: integer
                    minimum: 0
                    maximum: 100
                    default: 0
          status:
            description: How the configuration fares.
            type: object
            properties:
              conditions:
                description: Observations about the configuration.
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
