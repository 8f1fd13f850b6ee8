"""The rules that tie a pod to other pods, and the counts by topology domain that they are decided on."""
