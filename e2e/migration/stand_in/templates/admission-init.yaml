{{- $marks := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{ include "account" (dict "root" . "name" "admission-init" "kind" "Role" "group" "" "resources" "secrets" "marks" $marks) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-admission-init
  namespace: {{ .Release.Namespace }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "5") $marks | toJson }}
spec:
  template:
    spec:
      serviceAccountName: {{ .Release.Name }}-admission-init
      restartPolicy: Never
      containers:
        - name: main
          image: volcanosh/vc-webhook-manager:v1.15.1
          command: {{ include "program" (list . "make_secret") }}
