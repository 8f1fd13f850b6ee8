# Two members: the hub itself, and a cluster whose kubeconfig is in the Secret volcano-system/west.
apiVersion: pumice.io/v1alpha1
kind: MemberCluster
metadata:
  name: east
  labels: {region: east}
spec:
  hub: true
---
apiVersion: pumice.io/v1alpha1
kind: MemberCluster
metadata:
  name: west
  labels: {region: west}
spec:
  secretName: west
