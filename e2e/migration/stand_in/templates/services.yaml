{{- range $service := list
  (dict "name" "scheduler" "app" "volcano-scheduler" "image" "vc-scheduler" "port" 8080)
  (dict "name" "controllers" "app" "volcano-controller" "image" "vc-controller-manager" "port" 8081)
}}
{{- $_ := set $service "root" $ }}
{{ include "account" (merge (dict "kind" "ClusterRole" "group" "" "resources" "pods") $service) }}
{{ include "deployment" $service }}
      containers:
        - name: {{ $.Release.Name }}-{{ .name }}
          image: volcanosh/{{ .image }}:v1.15.1
          # It is slow to stop, so that a procedure that does not wait for it is caught.
          command: [sh, -c, "trap 'sleep 2; exit' TERM; sleep 3600 & wait", {{ .image }}]
          args: [--logtostderr, --leader-elect=false, -v=3, 2>&1]
{{ include "service" $service }}
  ports:
    - {name: metrics, port: {{ .port }}, protocol: TCP, targetPort: {{ .port }}}
{{- end }}

{{- range $name, $data := dict
  "scheduler" (dict "volcano-scheduler.conf" .Values.custom.scheduler_config_override)
  "controller" (dict "volcano-controller.conf" "")
  "sharding" (dict "sharding.yaml" "")
  "admission" (dict "volcano-admission.conf" "")
}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-{{ $name }}-configmap
  namespace: {{ $.Release.Namespace }}
data: {{ toJson $data }}
{{- end }}

{{- range list "viewer" "editor" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vcjob-{{ . }}-role
rules:
  - {apiGroups: [batch.volcano.sh], resources: [jobs], verbs: [get, list]}
{{- end }}
