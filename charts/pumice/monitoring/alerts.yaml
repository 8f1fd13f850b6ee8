# Pumice's alerts, as a rule file for any Prometheus. The chart's PrometheusRule is made from it.
# No rule depends on the name of the scrape job. PumiceReplicaDown needs the pods' label `app` on the targets.
groups:
  - name: pumice-services
    rules:
      - alert: PumiceSchedulerDown
        expr: absent(pumice_build_info{program="pumice-scheduler"})
        for: 5m
        labels: {severity: critical, program: pumice-scheduler}
        annotations:
          summary: No replica of the scheduler answers, so no job starts.
          remedy: Run `pumice doctor`. If it finds the scheduler healthy, Prometheus is not scraping it.

      - alert: PumiceControllersDown
        expr: absent(pumice_build_info{program="pumice-controllers"})
        for: 5m
        labels: {severity: critical, program: pumice-controllers}
        annotations:
          summary: No replica of the controllers answers, so jobs get no pods and do not end.
          remedy: Run `pumice doctor`. If it finds the controllers healthy, Prometheus is not scraping them.

      - alert: PumiceAdmissionDown
        expr: absent(pumice_build_info{program="pumice-admission"})
        for: 5m
        labels: {severity: critical, program: pumice-admission}
        annotations:
          summary: No replica of the webhook answers, so new jobs are refused.
          remedy: Run `pumice doctor`. If it finds the webhook healthy, Prometheus is not scraping it.

      - alert: PumiceReplicaDown
        expr: up{app=~"volcano-(scheduler|controller|admission)"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.app }} pod at {{ $labels.instance }} does not answer.
          remedy: Read `kubectl describe pod` and `kubectl logs --previous`. If it ran out of memory, raise its limit.

      - alert: PumiceNotReady
        expr: pumice_ready * on (job, instance) group_left (program) pumice_build_info == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.program }} at {{ $labels.instance }} runs, but cannot do its work."
          remedy: Run `pumice doctor`, or read /readyz on port 11251. Each names the fault and its cure.

      - alert: PumiceNoLeader
        expr: max by (namespace, program) (pumice_leader * on (job, instance) group_left (program) pumice_build_info) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Every replica of {{ $labels.program }} stands by, and none works.
          remedy: Run `pumice doctor`. Something else, such as Volcano, holds the Lease, or the right to it is missing.

      - alert: PumiceTwoLeaders
        # The inner `max` counts a pod once, even if it is scraped twice.
        expr: |
          sum by (namespace, program) (
            max by (namespace, program, instance) (
              pumice_leader * on (job, instance) group_left (program) pumice_build_info{program!="pumice-admission"}
            )
          ) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: More than one replica of {{ $labels.program }} works at once, which can overbook nodes and repeat pods.
          remedy: Give all replicas --leader-elect and the same Lease, or stop all but one. `pumice doctor` names them.

  - name: pumice-installation
    rules:
      - alert: PumiceCRDMissing
        expr: min by (crd) (pumice_crd_installed) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The CRD {{ $labels.crd }} is not installed, so whatever needs it is switched off.
          remedy: Run `helm upgrade` again, or `kubectl apply -f crds/`. No restart is needed.

      - alert: PumiceCacheStale
        # A missing CRD has its own alert, and some kinds of Kubernetes are optional.
        expr: pumice_cache_state{state=~"syncing|forbidden|unreachable"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not follow {{ $labels.resource }}: its cache is {{ $labels.state }}."
          remedy: Run `pumice doctor`. Grant the right that it names, or check the API server and the network.

      - alert: PumiceConfigurationFault
        expr: |
          max by (namespace, program) (
            pumice_controller_faults{controller="configuration"} * on (job, instance) group_left (program) pumice_build_info
          ) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: All or part of the configuration of {{ $labels.program }} is not in force.
          remedy: Run `pumice doctor` to see which part, and correct the ConfigMap. No restart is needed.

      - alert: PumiceTopologyFault
        expr: |
          max by (namespace, controller) (pumice_controller_faults{controller=~"hyperNode-.*|sharding-controller"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.controller }} has a fault, so jobs may be placed by a stale or wrong map of the cluster.
          remedy: Run `pumice doctor`, which names the HyperNode, source or ConfigMap. No restart is needed.

      - alert: PumiceCertificateExpiring
        # It is 0 until there is a certificate, which PumiceNotReady covers.
        expr: (pumice_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 24 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The certificate of {{ $labels.instance }} ends within a week. Without one, new jobs are refused.
          remedy: Run `pumice doctor` to see why it was not renewed. If cert-manager or you issue it, renew it there.

  - name: pumice-work
    rules:
      - alert: PumiceAPIErrors
        # Conflicts and missing objects are part of normal work.
        expr: |
          sum by (job, instance) (rate(pumice_api_requests_total{code=~"none|401|429|5.."}[5m]))
            / sum by (job, instance) (rate(pumice_api_requests_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than a tenth of the requests of {{ $labels.instance }} to the API server fail.
          remedy: Read that pod's log, and check the API server, its priority and fairness limits, and other webhooks.

      - alert: PumiceWebhookErrors
        expr: |
          sum by (path) (rate(pumice_admission_reviews_total{result="error"}[5m]))
            / sum by (path) (rate(pumice_admission_reviews_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The webhook fails on requests to {{ $labels.path }}, which are then refused.
          remedy: Its log has the cause of each failure. Most often it cannot reach the API server, or lacks a right.

      - alert: PumiceWorkQueueStuck
        expr: |
          pumice_workqueue_longest_running_seconds > 120
            or (
              pumice_workqueue_depth > 0
                and on (job, instance, controller) rate(pumice_reconcile_duration_seconds_count[5m]) == 0
            )
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.controller }} at {{ $labels.instance }} has work, and does not get on with it."
          remedy: Run `pumice doctor` to see whether it waits for a cache. If not, keep the pod's log and delete the pod.

      - alert: PumiceJobsWaitingLong
        # A group without its pods is for their creator to answer for, and can be idle on purpose.
        expr: max by (queue_name, reason) (pumice_oldest_wait_seconds{reason!="WaitingForPods"}) > 2 * 3600
        for: 5m
        labels: {severity: info}
        annotations:
          summary: A job in the queue {{ $labels.queue_name }} has waited for over two hours ({{ $labels.reason }}).
          remedy: "`kubectl describe podgroup` says what it lacks. Add nodes, raise the queue's limits, or shrink the job."
