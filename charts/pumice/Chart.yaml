apiVersion: v2
name: pumice
description: A batch scheduler for Kubernetes that replaces Volcano in place
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [batch, gang-scheduling, scheduler, volcano]
