# What a long job does when things go wrong. In the sandbox, make a pod fail and see:
#   kubectl annotate pod resilient-worker-1 pumice.io/simulated-run-time=0s pumice.io/simulated-exit-code=1
#   kubectl get vcjob resilient -o jsonpath='{.status.state}'
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: resilient
  annotations:
    pumice.io/max-run-time: 48h # then it is terminated. Volcano ignores this
spec:
  maxRetry: 5 # the fifth restart fails the job instead
  ttlSecondsAfterFinished: 86400 # it is deleted a day after its end
  policies: # the first that matches applies, and a task's come before the job's
    - {exitCode: 2, action: TerminateJob} # bad arguments: trying again will not help
    - {events: [PodFailed, PodEvicted], action: RestartJob}
    - {event: PodPending, timeout: 2h, action: AbortJob} # an aborted job can be resumed
  tasks:
    - name: worker
      replicas: 3
      policies:
        - {event: TaskCompleted, action: CompleteJob} # also stops the monitor
      template:
        spec:
          restartPolicy: Never # so that a failure reaches the policies
          containers:
            - name: main
              image: busybox
              command: [sleep, "600"]
              resources:
                limits: {cpu: "2", memory: 4Gi}
    - name: monitor
      replicas: 1
      policies:
        - {events: [PodFailed, PodEvicted], action: RestartPod} # the workers go on
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, infinity]
              resources:
                limits: {cpu: 100m, memory: 128Mi}
