# Two parameter servers and two trainers. PaddlePaddle has no plugin, so a few lines of shell turn what svc and env
# provide into its own variables. Use an image that holds your train.py.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: paddle
spec:
  plugins:
    svc: [] # VC_PSERVER_HOSTS and VC_TRAINER_NUM
    env: [] # VC_TASK_INDEX
  policies:
    - {events: [PodEvicted, PodFailed], action: RestartJob}
  tasks:
    - name: pserver
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: paddle
              image: paddlepaddle/paddle:3.0.0
              command:
                - bash
                - -c
                - |
                  export TRAINING_ROLE=PSERVER PADDLE_TRAINERS_NUM=$VC_TRAINER_NUM
                  export PADDLE_PSERVERS_IP_PORT_LIST=${VC_PSERVER_HOSTS//,/:6170,}:6170
                  export POD_IP=paddle-pserver-$VC_TASK_INDEX.paddle PADDLE_PORT=6170 # as it is in that list
                  exec python train.py
              resources:
                limits: {cpu: "2", memory: 8Gi}
    - name: trainer
      replicas: 2
      policies:
        # Parameter servers never exit, so the trainers' end is the job's.
        - {event: TaskCompleted, action: CompleteJob}
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: paddle
              image: paddlepaddle/paddle:3.0.0
              command:
                - bash
                - -c
                - |
                  export TRAINING_ROLE=TRAINER PADDLE_TRAINERS_NUM=$VC_TRAINER_NUM PADDLE_TRAINER_ID=$VC_TASK_INDEX
                  export PADDLE_PSERVERS_IP_PORT_LIST=${VC_PSERVER_HOSTS//,/:6170,}:6170
                  exec python train.py
              resources:
                limits: {cpu: "4", memory: 8Gi}
