# Generated from shared/pumice/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: colocationconfigurations.config.volcano.sh
  annotations:
    pumice.io/crd-revision: '3'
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
    additionalPrinterColumns:
    - name: IN FORCE
      type: string
      jsonPath: .status.conditions[?(@.type=="InForce")].status
    - name: NODES
      type: integer
      jsonPath: .status.nodes
    - name: PODS
      type: integer
      jsonPath: .status.pods
    - name: REASON
      type: string
      jsonPath: .status.conditions[?(@.type=="InForce")].reason
    - name: AGE
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: MESSAGE
      type: string
      jsonPath: .status.conditions[?(@.type=="InForce")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: Memory protection and throttling for the selected pods, and settings for the agent on every labelled
          node.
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
            description: The settings of pods and of nodes.
            type: object
            properties:
              cpuQosConfig:
                description: Online pods get the CPU before offline pods.
                type: object
                properties:
                  enable:
                    description: Whether the feature is on. The default is false.
                    type: boolean
              cpuBurstConfig:
                description: Annotated pods may spend saved quota above their CPU limit.
                type: object
                properties:
                  enable:
                    description: Whether the feature is on. The default is false.
                    type: boolean
              memoryQosConfig:
                description: Offline pods lose memory first, on kernels with memory.qos_level.
                type: object
                properties:
                  enable:
                    description: Whether the feature is on. The default is false.
                    type: boolean
              memoryQosV2Config:
                description: The ratios of memoryQos are written to cgroup v2.
                type: object
                properties:
                  enable:
                    description: Whether the feature is on. The default is false.
                    type: boolean
              overSubscriptionConfig:
                description: Room that is reserved but idle is offered to offline pods.
                type: object
                properties:
                  enable:
                    description: Whether idle room is offered as batch resources. The default is true.
                    type: boolean
                  overSubscriptionTypes:
                    description: 'What is offered: cpu, memory, or the default cpu,memory, without spaces.'
                    type: string
                    maxLength: 64
                    pattern: ^((cpu|memory)(,(cpu|memory))*)?$
              evictingConfig:
                description: When offline pods are evicted. No low mark may exceed its high mark.
                type: object
                properties:
                  evictingCPUHighWatermark:
                    description: CPU use, in percent, at which eviction starts (80).
                    type: integer
                    minimum: 1
                  evictingMemoryHighWatermark:
                    description: Memory use, in percent, at which eviction starts (60).
                    type: integer
                    minimum: 1
                  evictingCPULowWatermark:
                    description: CPU use, in percent, at which the node recovers (30).
                    type: integer
                    minimum: 1
                  evictingMemoryLowWatermark:
                    description: Memory use, in percent, at which the node recovers (30).
                    type: integer
                    minimum: 1
              cpuThrottlingConfig:
                description: Offline pods are held to the CPU that online pods leave.
                type: object
                properties:
                  enable:
                    description: Whether the feature is on. The default is false.
                    type: boolean
                  cpuThrottlingThreshold:
                    description: The percentage of allocatable CPU up to which offline pods may fill the node (80).
                    type: integer
                    minimum: 1
                    maximum: 100
                  cpuJitterLimitPercent:
                    description: A change of the budget below this percentage is skipped (1).
                    type: integer
                    minimum: 0
                  cpuRecoverLimitPercent:
                    description: The percentage by which the budget may grow in one step (10).
                    type: integer
                    minimum: 1
              networkQosConfig:
                description: Bandwidth shares. The agent reports this feature as unsupported.
                type: object
                properties:
                  enable:
                    description: Whether the feature is on. The default is false.
                    type: boolean
                  onlineBandwidthWatermarkPercent:
                    description: The online traffic above which offline traffic gets the low share (80). Has no effect in
                      this release of Pumice.
                    type: integer
                    minimum: 1
                    maximum: 1000
                  offlineLowBandwidthPercent:
                    description: The share of offline traffic while online traffic is high (10). Has no effect in this release
                      of Pumice.
                    type: integer
                    minimum: 1
                    maximum: 1000
                  offlineHighBandwidthPercent:
                    description: The share of offline traffic while online traffic is low (40). Has no effect in this release
                      of Pumice.
                    type: integer
                    minimum: 1
                    maximum: 1000
                  qosCheckInterval:
                    description: Nanoseconds between two looks at the traffic (10000000). Has no effect in this release of
                      Pumice.
                    type: integer
                    minimum: 1
              interferenceConfig:
                description: Offline pods are throttled, then evicted, while online pods stall.
                type: object
                properties:
                  enable:
                    description: Whether the online pods' stalls are watched. By default they are on nodes that can.
                    type: boolean
                  cpuPressureThreshold:
                    description: The percentage of time that an online pod may wait for a CPU (20).
                    type: integer
                    minimum: 1
                    maximum: 100
                  memoryPressureThreshold:
                    description: The percentage of time that an online pod may wait for memory (10).
                    type: integer
                    minimum: 1
                    maximum: 100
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
              nodes:
                description: The nodes on which the agent's blocks are in force.
                type: integer
                format: int32
                minimum: 0
              pods:
                description: The pods that take their memory settings from this object.
                type: integer
                format: int32
                minimum: 0
