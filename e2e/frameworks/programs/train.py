"""Fits a line with DistributedDataParallel. All that it knows of the job comes from the usual variables.

Each rank starts from its own weights and has its own data, in which only its own feature varies. So no rank can learn
the whole line unless gradients are really shared.
"""

import json
import os
import sys
import time
from pathlib import Path

import torch
from torch import distributed

LINE = torch.tensor([2.0, -3.0, 5.0])
STEPS = 200


def report(**facts):
    sys.stdout.write(json.dumps(facts) + "\n")
    sys.stdout.flush()


distributed.init_process_group("gloo")
rank = distributed.get_rank()
torch.manual_seed(rank)
layer = torch.nn.Linear(len(LINE), 1, bias=False)
report(rank=rank, world=distributed.get_world_size(), initial=layer.weight[0].tolist())

model = torch.nn.parallel.DistributedDataParallel(layer)
optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
features = torch.zeros(64, len(LINE))
features[:, rank] = torch.randn(64)
for step in range(STEPS):
    if step == STEPS // 2:
        report(halfway=True)
        while Path(os.environ["HOLD_FILE"]).exists():
            time.sleep(0.05)
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(features)[:, 0], features @ LINE).backward()
    optimizer.step()

report(final=layer.weight[0].tolist())
distributed.barrier()
distributed.destroy_process_group()
