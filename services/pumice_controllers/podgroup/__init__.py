"""The PodGroup controller: a pod that brings no group gets one, shared with the other pods of its owner."""
