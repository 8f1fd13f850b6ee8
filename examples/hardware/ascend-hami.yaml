# HAMi mode, on Atlas A2 cards: two pods get half a card each (vir12_3c_32g), and four a quarter (vir06_1c_16g).
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: halves
spec:
  tasks:
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "600"]
              resources:
                limits: {cpu: 1, huawei.com/Ascend910B2: 1, huawei.com/Ascend910B2-memory: 32768}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: quarters
spec:
  tasks:
    - name: worker
      replicas: 4
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "600"]
              resources:
                limits: {cpu: 1, huawei.com/Ascend910B2: 1, huawei.com/Ascend910B2-memory: 16384}
