# The test adds `python`, the interpreter of programs/webhook.py.
basic:
  admission_service_port: 443
custom:
  scheduler_config_override: |
    actions: enqueue, allocate
