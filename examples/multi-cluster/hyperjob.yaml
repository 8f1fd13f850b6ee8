# Three jobs that start together or not at all, each whole on one member cluster: sweep-trial-0, sweep-trial-1 and
# sweep-report-0. It needs pumice-dispatcher and at least one MemberCluster.
apiVersion: training.volcano.sh/v1alpha1
kind: HyperJob
metadata:
  name: sweep
spec:
  minAvailable: 3 # counts jobs, not pods
  maxDomains: 2 # on at most two clusters
  replicatedJobs:
    - name: trial
      replicas: 2
      # clusterNames: [east, west] would keep these two to those members.
      templateSpec:
        tasks:
          - name: worker
            replicas: 2
            template:
              metadata:
                annotations:
                  pumice.io/simulated-run-time: 1s # read only by simulated nodes
              spec:
                restartPolicy: Never
                containers:
                  - name: main
                    image: busybox
                    command: [echo, training in $(JOB)]
                    env:
                      - name: JOB
                        valueFrom:
                          fieldRef:
                            fieldPath: metadata.labels['volcano.sh/job-name']
                    resources:
                      limits: {cpu: "1", memory: 1Gi, nvidia.com/gpu: 2}
    - name: report
      templateSpec:
        tasks:
          - name: main
            replicas: 1
            template:
              metadata:
                annotations:
                  pumice.io/simulated-run-time: 1s
              spec:
                restartPolicy: Never
                containers:
                  - name: main
                    image: busybox
                    command: [echo, collecting the results]
                    resources:
                      limits: {cpu: "1", memory: 1Gi}
