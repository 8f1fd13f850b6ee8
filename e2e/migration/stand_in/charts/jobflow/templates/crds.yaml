{{ include "crd" (list "JobFlow" "jobflows" "flow" "v1alpha1" "Namespaced" "status") }}
{{ include "crd" (list "JobTemplate" "jobtemplates" "flow" "v1alpha1" "Namespaced" "status") }}
