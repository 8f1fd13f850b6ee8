# MindSpore's dynamic cluster: four workers find each other through a scheduler process. MindSpore has no plugin, so
# the shell turns what svc and env provide into its own variables. Use an image that holds your train.py.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: mindspore
spec:
  plugins:
    svc: [] # VC_SCHEDULER_HOSTS and VC_WORKER_NUM
    env: [] # VC_TASK_INDEX
  policies:
    - {events: [PodEvicted, PodFailed], action: RestartJob}
  tasks:
    - name: scheduler
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: mindspore
              image: mindspore/mindspore-cpu:2.0.0
              command:
                - bash
                - -c
                - |
                  export MS_ROLE=MS_SCHED MS_WORKER_NUM=$VC_WORKER_NUM
                  export MS_SCHED_HOST=$VC_SCHEDULER_HOSTS MS_SCHED_PORT=8118
                  exec python train.py
              resources:
                limits: {cpu: "1", memory: 2Gi}
    - name: worker
      replicas: 4
      policies:
        - {event: TaskCompleted, action: CompleteJob}
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: mindspore
              image: mindspore/mindspore-cpu:2.0.0
              command:
                - bash
                - -c
                - |
                  export MS_ROLE=MS_WORKER MS_WORKER_NUM=$VC_WORKER_NUM MS_NODE_ID=$VC_TASK_INDEX
                  export MS_SCHED_HOST=$VC_SCHEDULER_HOSTS MS_SCHED_PORT=8118
                  exec python train.py
              resources:
                limits: {cpu: "4", memory: 8Gi}
