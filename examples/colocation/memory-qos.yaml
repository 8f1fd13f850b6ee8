# Shields half of the memory that the web pods request, and slows them down at 90% of their limit.
apiVersion: config.volcano.sh/v1alpha1
kind: ColocationConfiguration
metadata:
  name: web-memory
  namespace: default
spec:
  selector:
    matchLabels: {app: web}
  memoryQos: {highRatio: 90, lowRatio: 50}
  # This block is for the nodes. Without it, their agents leave the ratios alone.
  memoryQosV2Config: {enable: true}
