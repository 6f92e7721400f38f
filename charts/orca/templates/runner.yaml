{{- if .Values.runner.enabled }}
{{- $spec := omit .Values.runner "enabled" "labels" "env" "envFrom" }}
{{- with .Values.runner.env }}{{ $_ := include "orca.env" . | fromYamlArray | set $spec "env" }}{{ end }}
{{- with .Values.runner.envFrom }}{{ $_ := set $spec "envFrom" . }}{{ end }}
apiVersion: orcafleet.dev/v1alpha1
kind: Runner
metadata:
  name: default
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "orca.labels" (list . "runner") | fromYaml | merge (deepCopy .Values.runner.labels) | toJson }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
