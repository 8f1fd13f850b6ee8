"""What stands in for Kubernetes: the stored objects, the passing of time, and the kubelets."""
