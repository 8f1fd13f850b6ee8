# MindCluster mode: each pod gets two AI cores and two AI CPUs of a 310P chip (vir02).
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: detect
spec:
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata:
          labels: {ring-controller.atlas: ascend-310P, vnpu-level: high}
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox
              command: [sleep, "600"]
              resources:
                limits: {cpu: 1, huawei.com/npu-core: 2}
