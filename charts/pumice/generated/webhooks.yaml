# Generated from pumice_admission.registration by `make generate`. Do not edit.
usual:
- /jobs/mutate
- /jobs/validate
- /queues/mutate
- /queues/validate
- /podgroups/validate
- /cronjobs/validate
- /jobflows/validate
- /jobtemplates/validate
- /volcanojobs/validate
- /hyperjobs/validate
- /hypernodes/validate
- /commands/validate
always:
- /commands/validate
- /jobtemplates/validate
- /volcanojobs/validate
- /hyperjobs/validate
schedulerName: SCHEDULER_NAME
offlinePods:
  name: offline-pod
  expression: has(object.metadata.annotations) && 'volcano.sh/qos-level' in object.metadata.annotations && object.metadata.annotations['volcano.sh/qos-level']
    == 'BE'
configurations:
  /jobs/mutate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-jobs-mutate
    webhooks:
    - name: mutatejob.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /jobs/mutate
      rules:
      - apiGroups:
        - batch.volcano.sh
        apiVersions:
        - v1alpha1
        resources:
        - jobs
        operations:
        - CREATE
        - UPDATE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
  /jobs/validate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-jobs-validate
    webhooks:
    - name: validatejob.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /jobs/validate
      rules:
      - apiGroups:
        - batch.volcano.sh
        apiVersions:
        - v1alpha1
        resources:
        - jobs
        operations:
        - CREATE
        - UPDATE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
  /queues/mutate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-queues-mutate
    webhooks:
    - name: mutatequeue.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /queues/mutate
      rules:
      - apiGroups:
        - scheduling.volcano.sh
        apiVersions:
        - v1beta1
        resources:
        - queues
        operations:
        - CREATE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
  /queues/validate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-queues-validate
    webhooks:
    - name: validatequeue.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /queues/validate
      rules:
      - apiGroups:
        - scheduling.volcano.sh
        apiVersions:
        - v1beta1
        resources:
        - queues
        operations:
        - CREATE
        - UPDATE
        - DELETE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
  /podgroups/mutate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-podgroups-mutate
    webhooks:
    - name: mutatepodgroup.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /podgroups/mutate
      rules:
      - apiGroups:
        - scheduling.volcano.sh
        apiVersions:
        - v1beta1
        resources:
        - podgroups
        operations:
        - CREATE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
  /podgroups/validate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-podgroups-validate
    webhooks:
    - name: validatepodgroup.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /podgroups/validate
      rules:
      - apiGroups:
        - scheduling.volcano.sh
        apiVersions:
        - v1beta1
        resources:
        - podgroups
        operations:
        - CREATE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
  /pods/mutate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-pods-mutate
    webhooks:
    - name: mutatepod.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /pods/mutate
      rules:
      - apiGroups:
        - ''
        apiVersions:
        - v1
        resources:
        - pods
        operations:
        - CREATE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
      matchConditions:
      - name: our-scheduler
        expression: has(object.spec.schedulerName) && object.spec.schedulerName in ["SCHEDULER_NAME"]
    - name: others.mutatepod.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /pods/mutate
      rules:
      - apiGroups:
        - ''
        apiVersions:
        - v1
        resources:
        - pods
        operations:
        - CREATE
      failurePolicy: Ignore
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 2
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
      matchConditions:
      - name: another-scheduler
        expression: '!(has(object.spec.schedulerName) && object.spec.schedulerName in ["SCHEDULER_NAME"])'
  /pods/validate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-pods-validate
    webhooks:
    - name: validatepod.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /pods/validate
      rules:
      - apiGroups:
        - ''
        apiVersions:
        - v1
        resources:
        - pods
        operations:
        - CREATE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
      matchConditions:
      - name: our-scheduler
        expression: has(object.spec.schedulerName) && object.spec.schedulerName in ["SCHEDULER_NAME"]
  /cronjobs/validate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-cronjobs-validate
    webhooks:
    - name: validatecronjob.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /cronjobs/validate
      rules:
      - apiGroups:
        - batch.volcano.sh
        apiVersions:
        - v1alpha1
        resources:
        - cronjobs
        operations:
        - CREATE
        - UPDATE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
  /hypernodes/validate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-hypernodes-validate
    webhooks:
    - name: validatehypernodes.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /hypernodes/validate
      rules:
      - apiGroups:
        - topology.volcano.sh
        apiVersions:
        - v1alpha1
        resources:
        - hypernodes
        operations:
        - CREATE
        - UPDATE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
  /jobflows/validate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-jobflows-validate
    webhooks:
    - name: validatejobflow.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /jobflows/validate
      rules:
      - apiGroups:
        - flow.volcano.sh
        apiVersions:
        - v1alpha1
        resources:
        - jobflows
        operations:
        - CREATE
        - UPDATE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
  /jobtemplates/validate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-jobtemplates-validate
    webhooks:
    - name: validatejobtemplate.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /jobtemplates/validate
      rules:
      - apiGroups:
        - flow.volcano.sh
        apiVersions:
        - v1alpha1
        resources:
        - jobtemplates
        operations:
        - CREATE
        - UPDATE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
  /volcanojobs/validate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-volcanojobs-validate
    webhooks:
    - name: validatevolcanojob.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /volcanojobs/validate
      rules:
      - apiGroups:
        - batch.volcano.sh
        apiVersions:
        - v1alpha1
        resources:
        - volcanojobs
        operations:
        - CREATE
        - UPDATE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
  /hyperjobs/validate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-hyperjobs-validate
    webhooks:
    - name: validatehyperjob.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /hyperjobs/validate
      rules:
      - apiGroups:
        - training.volcano.sh
        apiVersions:
        - v1alpha1
        resources:
        - hyperjobs
        operations:
        - CREATE
        - UPDATE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
          - kube-system
  /commands/validate:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: volcano-admission-service-commands-validate
    webhooks:
    - name: validatecommand.volcano.sh
      admissionReviewVersions:
      - v1
      clientConfig:
        service:
          namespace: NAMESPACE
          name: SERVICE
          port: 443
          path: /commands/validate
      rules:
      - apiGroups:
        - bus.volcano.sh
        apiVersions:
        - v1alpha1
        resources:
        - commands
        operations:
        - CREATE
        - UPDATE
      failurePolicy: Fail
      matchPolicy: Equivalent
      sideEffects: None
      timeoutSeconds: 10
      matchConditions:
      - name: commands-a-queue
        expression: has(object.target) && object.target.apiVersion == 'scheduling.volcano.sh/v1beta1' && object.target.kind
          == 'Queue' && object.target.name != '' && !has(object.metadata.deletionTimestamp)
