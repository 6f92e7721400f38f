{{- /* prepare updates the definitions and makes the keys that are missing. remove stops the runners first. */}}
{{- $rules := .Files.Get "files/roles.yaml" | replace "RELEASE" (include "orca.name" .) | fromYaml }}
{{- range $hook, $when := dict "prepare" "pre-install,pre-upgrade,pre-rollback" "remove" "pre-delete" }}
{{- $last := dict "helm.sh/hook" $when "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $first := merge (dict "helm.sh/hook-weight" "-1") $last }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "orca.metadata" (list $ $hook) | nindent 2 }}
  annotations: {{ toJson $first }}
{{ include "orca.role" (list $ $hook $.Release.Namespace $hook (get $rules $hook) $first) }}
{{- with get $rules (print $hook "Cluster") }}
{{ include "orca.role" (list $ $hook "" $hook . $first) }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "orca.metadata" (list $ $hook) | nindent 2 }}
  annotations: {{ toJson $last }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "orca.labels" (list $ $hook) | nindent 8 }}
    spec:
      {{- include "orca.pod" (list $ $.Values.operator 10001) | nindent 6 }}
      serviceAccountName: {{ include "orca.name" $ }}-{{ $hook }}
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: {{ $hook }}
          {{- include "orca.container" $ | nindent 10 }}
          command: [python3, -m, orca_operator.hooks, {{ $hook }}]
          args:
            - {{ quote $.Release.Namespace }}
            - {{ include "orca.name" $ | quote }}
            {{- if eq $hook "remove" }}
            - {{ $.Values.uninstall.drainSeconds | int | quote }}
            {{- end }}
          resources: {{ toJson $.Values.operator.resources }}
{{- end }}
