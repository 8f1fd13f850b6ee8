"""`make bench`: Pumice, kube-scheduler and the API server's own limit on the same workloads."""
