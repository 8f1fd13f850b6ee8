"""The policy that places a pod where it strands the least of the GPUs, judged by the pods that have come so far."""
