apiVersion: v1
kind: Pod
metadata: {{- include "orca.metadata" (list . "test") | nindent 2 }}
  annotations: {helm.sh/hook: test, helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}
spec:
  {{- include "orca.pod" (list . .Values.operator 10001) | nindent 2 }}
  automountServiceAccountToken: false
  restartPolicy: Never
  containers:
    - name: test
      {{- include "orca.container" . | nindent 6 }}
      command: [python3, -c, {{ .Files.Get "files/smoke.py" | toJson }}]
      env:
        - {name: ORCA_API_URL, value: "http://{{ include "orca.name" . }}-conductor.{{ .Release.Namespace }}.svc:8080"}
        - name: ORCA_API_KEY
          valueFrom: {secretKeyRef: {name: {{ include "orca.name" . }}-admin, key: api-key}}
      resources: {{ toJson .Values.operator.resources }}
