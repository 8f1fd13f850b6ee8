# Synchronous training on three workers. The plugin gives each pod its TF_CONFIG.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: tensorflow
spec:
  plugins:
    tensorflow: [] # knows tasks named chief, worker, ps and evaluator
  policies:
    - {events: [PodEvicted, PodFailed], action: RestartJob}
  tasks:
    - name: worker
      replicas: 3
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: tensorflow
              image: tensorflow/tensorflow:2.18.0
              command:
                - python
                - -c
                - |
                  import tensorflow as tf

                  strategy = tf.distribute.MultiWorkerMirroredStrategy()
                  ones = strategy.run(lambda: tf.constant(1))
                  print("workers:", strategy.reduce("SUM", ones, axis=None).numpy())
              resources:
                limits: {cpu: "2", memory: 4Gi}
