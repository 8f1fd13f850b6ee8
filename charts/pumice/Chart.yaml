apiVersion: v2
name: pumice
description: A batch scheduler for Kubernetes that replaces Volcano in place
type: application
version: 0.1.0
appVersion: 0.1.0
# An older API server would drop the match conditions that keep a webhook outage from blocking every pod.
kubeVersion: ">=1.28.0-0"
keywords: [batch, gang-scheduling, scheduler, volcano]
