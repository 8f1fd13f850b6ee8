# A gang of two, every night at 03:30 in Berlin, in summer and in winter.
apiVersion: batch.volcano.sh/v1alpha1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: "30 3 * * *"
  timeZone: Europe/Berlin
  concurrencyPolicy: Forbid # a run waits while the one before still goes on
  successfulJobsHistoryLimit: 7
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      tasks:
        - name: shard
          replicas: 2
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: main
                  image: busybox
                  command: [echo, evaluating shard $(VOLCANO_TASK_INDEX)]
                  resources:
                    limits: {cpu: "1", memory: 1Gi}
