{{- $rules := .Files.Get "files/roles.yaml" | fromYaml }}
{{- range list "operator" "conductor" "runner" "sandbox" }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "orca.metadata" (list $ .) | nindent 2 }}
automountServiceAccountToken: {{ eq . "operator" }}
{{- end }}
{{ include "orca.role" (list . "operator" "" "operator" $rules.operatorCluster dict) }}
{{ include "orca.role" (list . "operator" .Release.Namespace "operator" $rules.operator dict) }}
{{ include "orca.role" (list . "runner" .Release.Namespace "runner" $rules.runner dict) }}
{{- range .Values.tenants.secretNamespaces }}
{{ include "orca.role" (list $ "secrets" . "operator" $rules.tenantSecrets dict) }}
{{- end }}
