# Every key that Volcano's chart takes, at its default. `helm upgrade --reuse-values` brings as much.
basic:
  image_registry: docker.io
  image_tag_version: v1.15.1
  image_pull_policy: Always
  image_pull_secret: ""
  scheduler_image_name: volcanosh/vc-scheduler
  controller_image_name: volcanosh/vc-controller-manager
  admission_image_name: volcanosh/vc-webhook-manager
  agent_image_name: volcanosh/vc-agent
  agent_scheduler_image_name: volcanosh/vc-agent-scheduler
  scheduler_image_tag_version: ""
  controller_image_tag_version: ""
  admission_image_tag_version: ""
  agent_image_tag_version: ""
  agent_scheduler_image_tag_version: ""
  admission_port: 8443
  admission_secret_name: volcano-admission-secret
  scheduler_config_file: config/volcano-scheduler.conf
  admission_config_file: config/volcano-admission.conf
  agent_scheduler_config_file: config/agent-scheduler.conf
custom:
  scheduler_enable: true
  controller_enable: true
  admission_enable: true
  agent_scheduler_enable: false
  colocation_enable: false
  metrics_enable: false
  go_memlimit_enable: false
  vap_enable: false
  map_enable: false
  leader_elect_enable: false
  scheduler_replicas: 1
  controller_replicas: 1
  admission_replicas: 1
  agent_scheduler_replicas: 1

  scheduler_name: ~
  scheduler_kube_api_qps: 2000
  scheduler_kube_api_burst: 2000
  scheduler_schedule_period: 1s
  scheduler_node_worker_threads: 20
  scheduler_percentage_nodes_to_find: ~
  scheduler_metrics_enable: true
  scheduler_pprof_enable: false
  scheduler_plugins_dir: ""
  scheduler_feature_gates: ~
  scheduler_log_level: 3
  scheduler_config_override: ~
  scheduler_sharding_mode: ~
  scheduler_sharding_name: ~
  ignored_provisioners: ~

  controller_kube_api_qps: 50
  controller_kube_api_burst: 100
  controller_worker_threads: 3
  controller_worker_threads_for_gc: 5
  controller_worker_threads_for_podgroup: 5
  controller_metrics_enable: true
  controller_enabled_controllers: ~
  controller_log_level: 4
  controller_config_override: ~
  sharding_configmap_enable: true
  sharding_configmap_data: "schedulerConfigs: []"

  enabled_admissions: /jobs/mutate,/jobs/validate,/podgroups/validate,/queues/mutate,/queues/validate,/hypernodes/validate,/cronjobs/validate
  admission_feature_gates: ~
  admission_log_level: 4
  admission_config_override: ~
  webhooks_namespace_selector_expressions: ~

  agent_supported_features: ~
  agent_extend_resource_cpu_name: ~
  agent_extend_resource_memory_name: ~
  agent_kube_cgroup_root: /sys/fs/cgroup
  agent_cni_config_path: /etc/cni/net.d/cni.conflist
  agent_scheduler_worker_count: 1
  agent_scheduler_sharding_mode: ~
  agent_scheduler_sharding_name: ~

  default_affinity: ~
  scheduler_affinity: ~
  controller_affinity: ~
  admission_affinity: ~
  agent_affinity: ~
  default_tolerations: ~
  scheduler_tolerations: ~
  controller_tolerations: ~
  admission_tolerations: ~
  agent_tolerations: [{key: volcano.sh/offline-job-evicting, operator: Exists, effect: NoSchedule}]
  default_ns: ~
  scheduler_ns: ~
  controller_ns: ~
  admission_ns: ~
  agent_ns: ~
  kube_state_metrics_ns: ~
  default_sc: {seccompProfile: {type: RuntimeDefault}, seLinuxOptions: {level: "s0:c123,c456"}}
  scheduler_sc: ~
  controller_sc: ~
  admission_sc: ~
  agent_sc: ~
  default_csc:
    {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {add: [DAC_OVERRIDE], drop: [ALL]}}
  scheduler_main_csc: ~
  controller_main_csc: ~
  admission_main_csc: ~
  admission_init_csc: ~
  agent_main_csc: {runAsNonRoot: true, runAsUser: 1000}
  agent_init_csc: {runAsUser: 0}
  scheduler_resources: ~
  controller_resources: ~
  admission_resources: ~
  agent_resources: ~
  common_labels: ~
  aggregationRule_labels: ~
  scheduler_labels: ~
  controller_labels: ~
  admission_labels: ~
  scheduler_podLabels: ~
  controller_podLabels: ~
  admission_podLabels: ~
service:
  ipFamilyPolicy: ""
  ipFamilies: []
jobflow:
  global: {}
