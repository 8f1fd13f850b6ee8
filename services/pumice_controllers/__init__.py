"""The controller manager: turns jobs into PodGroups and pods, and keeps queues and statuses true."""
