# Generated from shared/pumice/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cronjobs.batch.volcano.sh
  annotations:
    pumice.io/crd-revision: '3'
spec:
  group: batch.volcano.sh
  names:
    kind: CronJob
    listKind: CronJobList
    plural: cronjobs
    singular: cronjob
    shortNames:
    - cronvcjob
    - cronvj
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: Creates a Job on a repeating schedule.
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
            description: What to run, and when.
            type: object
            required:
            - schedule
            - jobTemplate
            properties:
              schedule:
                description: A five-field cron expression, or one like @hourly.
                type: string
              timeZone:
                description: 'The IANA zone of the schedule. Absent: the controller''s own.'
                type: string
              startingDeadlineSeconds:
                description: A run that is more than this many seconds late is skipped.
                type: integer
                minimum: 0
              concurrencyPolicy:
                description: What happens when a run is due while the last one is unfinished.
                type: string
                enum:
                - Allow
                - Forbid
                - Replace
                default: Allow
              suspend:
                description: Start no new runs.
                type: boolean
                default: false
              jobTemplate:
                description: The Job to create for each run.
                type: object
                properties:
                  metadata:
                    description: Labels and annotations of each Job.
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
                    description: The spec of each Job.
                    type: object
                    properties:
                      schedulerName:
                        description: 'The scheduler of pods whose template names none. Default: volcano.'
                        type: string
                        maxLength: 63
                      minAvailable:
                        description: 'The gang: pods that must fit before any starts, and that must succeed for the job to
                          complete. Absent or 0 means the sum of the tasks'' minAvailable.'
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
                        description: The expected run time, such as 1h30m. It lets the job use nodes that are being drained
                          for another, if it would end in time. A job that runs longer is not stopped.
                        type: string
                      plugins:
                        description: 'Job plugins and their arguments: env, svc, ssh, pytorch, mpi, tensorflow, ray, hcclrank.'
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
                              description: 'What to do: AbortJob, RestartJob, RestartTask, RestartPod, RestartPartition, TerminateJob,
                                CompleteJob, ResumeJob.'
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
                              description: An existing PersistentVolumeClaim. With volumeClaim, the controller fills this
                                in.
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
                              description: Container restarts, summed over the task, that raise TaskFailed. Absent or 0 means
                                3.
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
                              description: Splits the task into equal partitions, each of which starts whole or not at all.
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
              successfulJobsHistoryLimit:
                description: Completed Jobs to keep.
                type: integer
                format: int32
                minimum: 0
                default: 3
              failedJobsHistoryLimit:
                description: Failed and Terminated Jobs to keep.
                type: integer
                format: int32
                minimum: 0
                default: 1
          status:
            description: The current and the latest runs.
            type: object
            properties:
              active:
                description: The unfinished Jobs.
                type: array
                items:
                  type: object
                  properties:
                    apiVersion:
                      description: API version of the object.
                      type: string
                    kind:
                      description: Kind of the object.
                      type: string
                    namespace:
                      description: Namespace of the object.
                      type: string
                    name:
                      description: Name of the object.
                      type: string
                    uid:
                      description: UID of the object.
                      type: string
                    resourceVersion:
                      description: The version of the object that is meant.
                      type: string
                    fieldPath:
                      description: The part of the object that is meant, if not all of it.
                      type: string
              lastScheduleTime:
                description: When the last run that started was due.
                type: string
                format: date-time
              lastSuccessfulTime:
                description: When a Job last completed.
                type: string
                format: date-time
              reason:
                description: Why runs do not start, in one CamelCase word. Absent while all is well.
                type: string
              message:
                description: Why runs do not start, for people.
                type: string
