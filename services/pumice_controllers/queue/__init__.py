"""The queue controller: queues open and close, their children follow, and each counts its PodGroups."""
