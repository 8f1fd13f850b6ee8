"""`pumice sandbox up --exec`: kubelets that run each container's command as a local process, under bubblewrap."""
