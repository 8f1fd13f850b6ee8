# Generated from shared/pumice/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hyperjobs.training.volcano.sh
  annotations:
    pumice.io/crd-revision: '3'
spec:
  group: training.volcano.sh
  names:
    kind: HyperJob
    listKind: HyperJobList
    plural: hyperjobs
    singular: hyperjob
    shortNames:
    - hj
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: STATUS
      type: string
      jsonPath: .status.state.phase
    - name: JOBS
      type: integer
      jsonPath: .status.splitCount
    - name: REASON
      type: string
      jsonPath: .status.state.reason
    - name: AGE
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: MESSAGE
      type: string
      jsonPath: .status.state.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: Makes Jobs from templates, has each placed whole on a member cluster, and sums up how they are doing.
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
            description: The Jobs, and where they may go.
            type: object
            properties:
              replicatedJobs:
                description: The templates of the Jobs, and how many each yields.
                type: array
                items:
                  type: object
                  required:
                  - name
                  - templateSpec
                  properties:
                    name:
                      description: Its Jobs are named <hyperjob>-<name>-<index>.
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    replicas:
                      description: How many Jobs are made from the template.
                      type: integer
                      format: int32
                      minimum: 0
                      default: 1
                    templateSpec:
                      description: The spec of each Job.
                      type: object
                      properties:
                        schedulerName:
                          description: 'The scheduler of pods whose template names none. Default: volcano.'
                          type: string
                          maxLength: 63
                        minAvailable:
                          description: 'The gang: pods that must fit before any starts, and that must succeed for the job
                            to complete. Absent or 0 means the sum of the tasks'' minAvailable.'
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
                                description: Container restarts, summed over the task, that raise TaskFailed. Absent or 0
                                  means 3.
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
                    clusterNames:
                      description: 'The only MemberClusters that these Jobs may go to. Absent: any.'
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    splitPolicy:
                      description: Checked against replicas and templateSpec. Pumice never cuts a Job in parts.
                      type: object
                      properties:
                        mode:
                          description: With static, the parts are those that replicas and templateSpec give. auto is refused.
                          type: string
                          enum:
                          - static
                          - auto
                        accelerators:
                          description: Must be what one Job asks for, or what all do together.
                          type: integer
                        acceleratorType:
                          description: Their resource name, such as nvidia.com/gpu.
                          type: string
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
              minAvailable:
                description: 'No Job is placed until this many fit at once. Absent or 0: each is placed as soon as it fits.'
                type: integer
                format: int32
                minimum: 0
              maxDomains:
                description: 'The most member clusters that the Jobs may be on. Absent or 0: any.'
                type: integer
                format: int32
                minimum: 0
              plugins:
                description: Added to each Job's plugins, unless its template names them too. They work within each Job.
                type: object
                additionalProperties:
                  type: array
                  items:
                    type: string
          status:
            description: How the Jobs are doing.
            type: object
            properties:
              state:
                description: The state of the whole.
                type: object
                properties:
                  phase:
                    description: Where it is in its life.
                    type: string
                    enum:
                    - Pending
                    - Running
                    - Completed
                    - Failed
                  reason:
                    description: What it waits for or failed of, in one CamelCase word.
                    type: string
                  message:
                    description: What it waits for or failed of, for people.
                    type: string
              splitCount:
                description: 'How many Jobs there are to be: the sum of all replicas.'
                type: integer
                format: int32
                minimum: 0
              observedGeneration:
                description: The generation of the spec that this status is about.
                type: integer
              conditions:
                description: Completed or Failed, once every Job has ended. The status does not change after that.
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
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              replicatedJobsStatus:
                description: The Jobs and pods of each entry in spec.replicatedJobs.
                type: array
                items:
                  type: object
                  required:
                  - name
                  properties:
                    name:
                      description: The name of the entry in spec.replicatedJobs.
                      type: string
                    jobStates:
                      description: The state of each Job, by name.
                      type: object
                      additionalProperties:
                        type: object
                        properties:
                          phase:
                            description: Where the job is in its life.
                            type: string
                            enum:
                            - Pending
                            - Running
                            - Restarting
                            - Completing
                            - Completed
                            - Aborting
                            - Aborted
                            - Terminating
                            - Terminated
                            - Failed
                          reason:
                            description: Why, in one CamelCase word.
                            type: string
                          message:
                            description: Why, for people.
                            type: string
                          lastTransitionTime:
                            description: When the phase last changed. The TTL starts here.
                            type: string
                            format: date-time
                    jobRecords:
                      description: What is kept of each Job that was placed or has ended, by name.
                      type: object
                      additionalProperties:
                        type: object
                        properties:
                          cluster:
                            description: The MemberCluster that the Job went to.
                            type: string
                          succeeded:
                            description: Its pods that had succeeded when it ended.
                            type: integer
                            format: int32
                            minimum: 0
                          failed:
                            description: Its pods that had failed when it ended.
                            type: integer
                            format: int32
                            minimum: 0
                    pending:
                      description: Pods that are Pending.
                      type: integer
                      format: int32
                      minimum: 0
                    running:
                      description: Pods that are Running.
                      type: integer
                      format: int32
                      minimum: 0
                    succeeded:
                      description: Pods that have succeeded.
                      type: integer
                      format: int32
                      minimum: 0
                    failed:
                      description: Pods that have failed.
                      type: integer
                      format: int32
                      minimum: 0
                    terminating:
                      description: Pods that are being deleted.
                      type: integer
                      format: int32
                      minimum: 0
                    unknown:
                      description: Pods whose phase is Unknown.
                      type: integer
                      format: int32
                      minimum: 0
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
            default:
              state:
                phase: Pending
                reason: WaitingForDispatcher
                message: no pumice-dispatcher has looked at it yet; that program makes its jobs, and is off by default
