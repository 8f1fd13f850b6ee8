# Generated from shared/pumice/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobflows.flow.volcano.sh
  annotations:
    pumice.io/crd-revision: '3'
spec:
  group: flow.volcano.sh
  names:
    kind: JobFlow
    listKind: JobFlowList
    plural: jobflows
    singular: jobflow
    shortNames:
    - jf
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Status
      type: string
      jsonPath: .status.state.phase
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Runs Jobs, made from JobTemplates, in the order of their dependencies.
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
            description: The steps and their order.
            type: object
            properties:
              flows:
                description: The steps.
                type: array
                items:
                  type: object
                  required:
                  - name
                  properties:
                    name:
                      description: Names both the step and its JobTemplate, in the same namespace.
                      type: string
                      minLength: 1
                    dependsOn:
                      description: What the step waits for.
                      type: object
                      properties:
                        targets:
                          description: The steps whose Jobs must all be Completed first.
                          type: array
                          items:
                            type: string
                        probe:
                          description: Lets the step start before its targets are Completed.
                          type: object
                          properties:
                            httpGetList:
                              description: HTTP requests that must succeed. Has no effect in this release of Pumice.
                              type: array
                              items:
                                type: object
                                properties:
                                  taskName:
                                    description: The task whose pods are asked.
                                    type: string
                                  path:
                                    description: The path to GET.
                                    type: string
                                  port:
                                    description: The port to connect to.
                                    type: integer
                                    minimum: 0
                                    maximum: 65535
                                  httpHeader:
                                    description: A header to send.
                                    type: object
                                    properties:
                                      name:
                                        description: The header's name.
                                        type: string
                                      value:
                                        description: The header's value.
                                        type: string
                            tcpSocketList:
                              description: TCP connections that must succeed. Has no effect in this release of Pumice.
                              type: array
                              items:
                                type: object
                                properties:
                                  taskName:
                                    description: The task whose pods are asked.
                                    type: string
                                  port:
                                    description: The port to connect to.
                                    type: integer
                                    minimum: 0
                                    maximum: 65535
                            taskStatusList:
                              description: Phases that tasks must reach.
                              type: array
                              items:
                                type: object
                                properties:
                                  taskName:
                                    description: The task to look at.
                                    type: string
                                  phase:
                                    description: 'What all its pods must reach: Pending, Running, Succeeded or Failed.'
                                    type: string
                    patch:
                      description: Changes to the template for this step.
                      type: object
                      properties:
                        jobSpec:
                          description: Merged into the template's spec. Tasks, containers and the like are matched by name.
                          type: object
                          properties:
                            schedulerName:
                              description: 'The scheduler of pods whose template names none. Default: volcano.'
                              type: string
                              maxLength: 63
                            minAvailable:
                              description: 'The gang: pods that must fit before any starts, and that must succeed for the
                                job to complete. Absent or 0 means the sum of the tasks'' minAvailable.'
                              type: integer
                              format: int32
                              minimum: 0
                            minSuccess:
                              description: The job completes as soon as this many pods have succeeded.
                              type: integer
                              format: int32
                              minimum: 1
                            queue:
                              description: The queue to charge. It must be Open and have no child queues.
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              default: default
                            priorityClassName:
                              description: The priority of the job, and of pods whose template names none.
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            maxRetry:
                              description: How many attempts the job gets, so 1 means no retry. 0 means 3.
                              type: integer
                              format: int32
                              minimum: 0
                              default: 3
                            ttlSecondsAfterFinished:
                              description: Delete the job this many seconds after it is Completed, Failed or Terminated.
                              type: integer
                              format: int32
                              minimum: 0
                            runningEstimate:
                              description: The expected run time, such as 1h30m. It lets the job use nodes that are being
                                drained for another, if it would end in time. A job that runs longer is not stopped.
                              type: string
                            plugins:
                              description: 'Job plugins and their arguments: env, svc, ssh, pytorch, mpi, tensorflow, ray,
                                hcclrank.'
                              type: object
                              additionalProperties:
                                type: array
                                items:
                                  type: string
                            policies:
                              description: What to do when something happens to the job.
                              type: array
                              items:
                                type: object
                                properties:
                                  event:
                                    description: The event that sets off the action; `*` is any event.
                                    type: string
                                    enum:
                                    - '*'
                                    - PodPending
                                    - PodRunning
                                    - PodFailed
                                    - PodEvicted
                                    - Unknown
                                    - TaskCompleted
                                    - TaskFailed
                                    - OutOfSync
                                    - CommandIssued
                                    - JobUpdated
                                  events:
                                    description: More events that set off the action.
                                    type: array
                                    items:
                                      type: string
                                      enum:
                                      - '*'
                                      - PodPending
                                      - PodRunning
                                      - PodFailed
                                      - PodEvicted
                                      - Unknown
                                      - TaskCompleted
                                      - TaskFailed
                                      - OutOfSync
                                      - CommandIssued
                                      - JobUpdated
                                  exitCode:
                                    description: A container's non-zero exit code, in place of events.
                                    type: integer
                                    format: int32
                                  action:
                                    description: 'What to do: AbortJob, RestartJob, RestartTask, RestartPod, RestartPartition,
                                      TerminateJob, CompleteJob, ResumeJob.'
                                    type: string
                                  timeout:
                                    description: 'How long to wait before acting, such as 90s. Absent: act at once.'
                                    type: string
                            volumes:
                              description: Claims to mount in every pod.
                              type: array
                              items:
                                type: object
                                required:
                                - mountPath
                                properties:
                                  mountPath:
                                    description: Where the volume appears in every container. May not contain a colon.
                                    type: string
                                    minLength: 1
                                    pattern: ^[^:]*$
                                  volumeClaimName:
                                    description: An existing PersistentVolumeClaim. With volumeClaim, the controller fills
                                      this in.
                                    type: string
                                    maxLength: 253
                                  volumeClaim:
                                    description: 'The spec of a claim to create: see `kubectl explain persistentvolumeclaim.spec`.'
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                            networkTopology:
                              description: Network locality of the whole job.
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
                            tasks:
                              description: The roles of the job. Each is a set of identical pods.
                              type: array
                              items:
                                type: object
                                properties:
                                  name:
                                    description: 'The role''s name, which is part of pod names. Default: default<position>.'
                                    type: string
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  replicas:
                                    description: How many pods the task has. May be changed while the job runs.
                                    type: integer
                                    format: int32
                                    minimum: 0
                                  minAvailable:
                                    description: 'The task''s share of the gang. Default: all replicas, or the pods of minPartitions.'
                                    type: integer
                                    format: int32
                                    minimum: 0
                                  template:
                                    description: The template of the task's pods.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      metadata:
                                        description: Of the metadata, only labels and annotations reach the pods.
                                        type: object
                                        properties:
                                          labels:
                                            description: Labels of what is made from the template.
                                            type: object
                                            additionalProperties:
                                              type: string
                                          annotations:
                                            description: Annotations of what is made from the template.
                                            type: object
                                            additionalProperties:
                                              type: string
                                        x-kubernetes-preserve-unknown-fields: true
                                      spec:
                                        description: 'The pods'' spec: see `kubectl explain pod.spec`.'
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                  policies:
                                    description: Rules that are consulted before the job's.
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        event:
                                          description: The event that sets off the action; `*` is any event.
                                          type: string
                                          enum:
                                          - '*'
                                          - PodPending
                                          - PodRunning
                                          - PodFailed
                                          - PodEvicted
                                          - Unknown
                                          - TaskCompleted
                                          - TaskFailed
                                          - OutOfSync
                                          - CommandIssued
                                          - JobUpdated
                                        events:
                                          description: More events that set off the action.
                                          type: array
                                          items:
                                            type: string
                                            enum:
                                            - '*'
                                            - PodPending
                                            - PodRunning
                                            - PodFailed
                                            - PodEvicted
                                            - Unknown
                                            - TaskCompleted
                                            - TaskFailed
                                            - OutOfSync
                                            - CommandIssued
                                            - JobUpdated
                                        exitCode:
                                          description: A container's non-zero exit code, in place of events.
                                          type: integer
                                          format: int32
                                        action:
                                          description: 'What to do: AbortJob, RestartJob, RestartTask, RestartPod, RestartPartition,
                                            TerminateJob, CompleteJob, ResumeJob.'
                                          type: string
                                        timeout:
                                          description: 'How long to wait before acting, such as 90s. Absent: act at once.'
                                          type: string
                                  maxRetry:
                                    description: Container restarts, summed over the task, that raise TaskFailed. Absent or
                                      0 means 3.
                                    type: integer
                                    format: int32
                                    minimum: 0
                                  topologyPolicy:
                                    description: The NUMA policy to ask of the node.
                                    type: string
                                    enum:
                                    - none
                                    - best-effort
                                    - restricted
                                    - single-numa-node
                                  dependsOn:
                                    description: Tasks that must be ready before these pods are created.
                                    type: object
                                    properties:
                                      name:
                                        description: The tasks to wait for.
                                        type: array
                                        items:
                                          type: string
                                      iteration:
                                        description: Wait for `all` of them (the default) or for `any` one.
                                        type: string
                                  partitionPolicy:
                                    description: Splits the task into equal partitions, each of which starts whole or not
                                      at all.
                                    type: object
                                    required:
                                    - totalPartitions
                                    - partitionSize
                                    properties:
                                      totalPartitions:
                                        description: How many partitions there are.
                                        type: integer
                                        format: int32
                                        minimum: 1
                                      partitionSize:
                                        description: Pods in each partition. Times totalPartitions, it must equal replicas.
                                        type: integer
                                        format: int32
                                        minimum: 1
                                      minPartitions:
                                        description: Partitions that must fit together.
                                        type: integer
                                        format: int32
                                        minimum: 0
                                        default: 0
                                      networkTopology:
                                        description: Network locality inside each partition.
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
                              minItems: 1
              jobRetainPolicy:
                description: Whether the Jobs are kept (the default) or deleted once the flow has succeeded.
                type: string
                enum:
                - retain
                - delete
          status:
            description: How far the flow has come.
            type: object
            properties:
              state:
                description: The state of the whole flow.
                type: object
                properties:
                  phase:
                    description: Where the flow is in its life.
                    type: string
                    enum:
                    - Pending
                    - Running
                    - Succeed
                    - Failed
                    - Terminating
                  reason:
                    description: What the flow waits for or failed of, in one CamelCase word.
                    type: string
                  message:
                    description: What the flow waits for or failed of, for people.
                    type: string
              pendingJobs:
                description: Jobs that are Pending.
                type: array
                items:
                  type: string
              runningJobs:
                description: Jobs that are Running.
                type: array
                items:
                  type: string
              failedJobs:
                description: Jobs that have Failed.
                type: array
                items:
                  type: string
              completedJobs:
                description: Jobs that are Completed.
                type: array
                items:
                  type: string
              terminatedJobs:
                description: Jobs that are Terminated.
                type: array
                items:
                  type: string
              unKnowJobs:
                description: Jobs in any other phase.
                type: array
                items:
                  type: string
              conditions:
                description: The state of each Job, by name.
                type: object
                additionalProperties:
                  type: object
                  properties:
                    phase:
                      description: The Job's phase.
                      type: string
                    createTime:
                      description: When the Job was created.
                      type: string
                      format: date-time
                    runningDuration:
                      description: How long the Job has run.
                      type: string
                    taskStatusCount:
                      description: The Job's pod counts by task.
                      type: object
                      additionalProperties:
                        type: object
                        properties:
                          phase:
                            description: Pods by phase. Only phases that have pods.
                            type: object
                            additionalProperties:
                              type: integer
                              format: int32
                              minimum: 0
              jobStatusList:
                description: The history of each Job.
                type: array
                items:
                  type: object
                  properties:
                    state:
                      description: The Job's phase.
                      type: string
                    startTimestamp:
                      description: When the period began.
                      type: string
                      format: date-time
                    endTimestamp:
                      description: When the period ended.
                      type: string
                      format: date-time
                    name:
                      description: The Job's name.
                      type: string
                    restartCount:
                      description: How often the Job was restarted.
                      type: integer
                      format: int32
                      minimum: 0
                    runningHistories:
                      description: The phases that the Job went through.
                      type: array
                      items:
                        type: object
                        properties:
                          state:
                            description: The Job's phase.
                            type: string
                          startTimestamp:
                            description: When the period began.
                            type: string
                            format: date-time
                          endTimestamp:
                            description: When the period ended.
                            type: string
                            format: date-time
