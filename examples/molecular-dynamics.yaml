# Four walkers that sample one system side by side, each on a GPU. They start together, so they advance together.
# The Queue comes first: a job is refused unless its queue exists.
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: chemistry
spec:
  weight: 2
  capability: # the most that all jobs of this queue may hold at once
    nvidia.com/gpu: "8"
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: folding
spec:
  queue: chemistry
  minAvailable: 4
  maxRetry: 10
  plugins:
    env: [] # VC_TASK_INDEX
  policies:
    # When one walker is lost, all go back to their last checkpoints.
    - {events: [PodEvicted, PodFailed], action: RestartJob}
  tasks:
    - name: walker
      replicas: 4
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: gromacs
              image: gromacs/gromacs:2022.2
              command: [gmx, mdrun, -deffnm, /data/walker-$(VC_TASK_INDEX), -cpi, -nt, "8"]
              volumeMounts:
                - {name: data, mountPath: /data}
              resources:
                limits: {cpu: "8", memory: 16Gi, nvidia.com/gpu: "1"}
          volumes:
            - name: data # your share, with walker-0.tpr to walker-3.tpr
              nfs: {server: nfs.example.com, path: /projects/folding}
