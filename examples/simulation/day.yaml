# An invented day. Research fills the cluster at dawn; the others come in office hours, with short jobs.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: pretrain, creationTimestamp: "2026-03-02T06:00:00Z"}
spec:
  queue: research
  policies: [{event: PodEvicted, action: RestartJob}]
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 9h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "64", memory: 384Gi, nvidia.com/gpu: "8"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: sweep-1, creationTimestamp: "2026-03-02T06:20:00Z"}
spec:
  queue: research
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 5h30m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: sweep-2, creationTimestamp: "2026-03-02T06:22:00Z"}
spec:
  queue: research
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 6h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: sweep-3, creationTimestamp: "2026-03-02T06:24:00Z"}
spec:
  queue: research
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 5h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: sweep-4, creationTimestamp: "2026-03-02T06:26:00Z"}
spec:
  queue: research
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 6h30m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: sweep-5, creationTimestamp: "2026-03-02T06:28:00Z"}
spec:
  queue: research
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 6h30m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: sweep-6, creationTimestamp: "2026-03-02T06:30:00Z"}
spec:
  queue: research
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 5h30m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: sweep-7, creationTimestamp: "2026-03-02T06:32:00Z"}
spec:
  queue: research
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 5h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: sweep-8, creationTimestamp: "2026-03-02T06:34:00Z"}
spec:
  queue: research
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 5h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: sweep-9, creationTimestamp: "2026-03-02T06:36:00Z"}
spec:
  queue: research
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 5h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: sweep-10, creationTimestamp: "2026-03-02T06:38:00Z"}
spec:
  queue: research
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 6h30m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: finetune-1, creationTimestamp: "2026-03-02T07:50:00Z"}
spec:
  queue: product
  policies: [{event: PodEvicted, action: RestartJob}]
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 30m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: finetune-2, creationTimestamp: "2026-03-02T08:45:00Z"}
spec:
  queue: product
  policies: [{event: PodEvicted, action: RestartJob}]
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 1h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: notebook-1, creationTimestamp: "2026-03-02T08:50:00Z"}
spec:
  queue: students
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 1h30m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: finetune-3, creationTimestamp: "2026-03-02T09:45:00Z"}
spec:
  queue: product
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 1h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "16", memory: 96Gi, nvidia.com/gpu: "2"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: notebook-2, creationTimestamp: "2026-03-02T10:20:00Z"}
spec:
  queue: students
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 2h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "16", memory: 96Gi, nvidia.com/gpu: "2"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: finetune-4, creationTimestamp: "2026-03-02T10:40:00Z"}
spec:
  queue: product
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 1h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: notebook-3, creationTimestamp: "2026-03-02T11:50:00Z"}
spec:
  queue: students
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 1h30m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "16", memory: 96Gi, nvidia.com/gpu: "2"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: finetune-5, creationTimestamp: "2026-03-02T12:20:00Z"}
spec:
  queue: product
  policies: [{event: PodEvicted, action: RestartJob}]
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 45m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "16", memory: 96Gi, nvidia.com/gpu: "2"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: notebook-4, creationTimestamp: "2026-03-02T12:50:00Z"}
spec:
  queue: students
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 2h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "16", memory: 96Gi, nvidia.com/gpu: "2"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: finetune-6, creationTimestamp: "2026-03-02T13:20:00Z"}
spec:
  queue: product
  policies: [{event: PodEvicted, action: RestartJob}]
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 1h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: notebook-5, creationTimestamp: "2026-03-02T13:20:00Z"}
spec:
  queue: students
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 1h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "8", memory: 48Gi, nvidia.com/gpu: "1"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: finetune-7, creationTimestamp: "2026-03-02T14:05:00Z"}
spec:
  queue: product
  policies: [{event: PodEvicted, action: RestartJob}]
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 1h30m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: notebook-6, creationTimestamp: "2026-03-02T14:55:00Z"}
spec:
  queue: students
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 2h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: finetune-8, creationTimestamp: "2026-03-02T15:25:00Z"}
spec:
  queue: product
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 45m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "16", memory: 96Gi, nvidia.com/gpu: "2"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: finetune-9, creationTimestamp: "2026-03-02T16:40:00Z"}
spec:
  queue: product
  policies: [{event: PodEvicted, action: RestartJob}]
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 1h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "16", memory: 96Gi, nvidia.com/gpu: "2"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: notebook-7, creationTimestamp: "2026-03-02T16:40:00Z"}
spec:
  queue: students
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 2h30m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: finetune-10, creationTimestamp: "2026-03-02T17:20:00Z"}
spec:
  queue: product
  policies: [{event: PodEvicted, action: RestartJob}]
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 1h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "32", memory: 192Gi, nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: notebook-8, creationTimestamp: "2026-03-02T17:55:00Z"}
spec:
  queue: students
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 1h30m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "8", memory: 48Gi, nvidia.com/gpu: "1"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: notebook-9, creationTimestamp: "2026-03-02T18:30:00Z"}
spec:
  queue: students
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 1h30m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "16", memory: 96Gi, nvidia.com/gpu: "2"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: ablation, creationTimestamp: "2026-03-02T19:00:00Z"}
spec:
  queue: research
  policies: [{event: PodEvicted, action: RestartJob}]
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 4h}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "64", memory: 384Gi, nvidia.com/gpu: "8"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: notebook-10, creationTimestamp: "2026-03-02T20:05:00Z"}
spec:
  queue: students
  tasks:
    - name: worker
      replicas: 1
      template:
        metadata: {annotations: {pumice.io/simulated-run-time: 1h30m}}
        spec:
          restartPolicy: Never
          containers: [{name: main, image: trainer, resources: {limits: {cpu: "16", memory: 96Gi, nvidia.com/gpu: "2"}}}]
