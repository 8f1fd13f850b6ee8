# Data-parallel training on three ranks. The plugin gives each pod MASTER_ADDR, MASTER_PORT, WORLD_SIZE and RANK.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: pytorch
spec:
  plugins:
    pytorch: [] # expects tasks named master and worker
  policies:
    # The ranks cannot go on without one another.
    - {events: [PodEvicted, PodFailed], action: RestartJob}
  tasks:
    - name: master
      replicas: 1
      template: &rank
        spec:
          restartPolicy: Never
          containers:
            - name: pytorch
              image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
              command:
                - python
                - -c
                - |
                  import torch

                  torch.distributed.init_process_group("gloo")  # with GPUs: nccl
                  model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
                  optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
                  for _ in range(200):
                      x = torch.randn(32, 1)
                      optimizer.zero_grad()
                      torch.nn.functional.mse_loss(model(x), 3 * x).backward()
                      optimizer.step()
                  print(f"rank {torch.distributed.get_rank()} learnt {model.module.weight.item():.2f}")
                  torch.distributed.destroy_process_group()
              resources:
                limits: {cpu: "2", memory: 4Gi}
    - name: worker
      replicas: 2
      template: *rank
