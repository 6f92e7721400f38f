{{- $here := printf "namespace=%q" .Release.Namespace }}
{{- $metadata := include "orca.metadata" (list . "metrics") | fromYaml }}
{{- $_ := merge $metadata.labels .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: orca}
  endpoints: [{port: metrics}]
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  groups:
    - name: orca
      rules: {{- .Files.Get "files/alerts.yaml" | replace "NAMESPACE" $here | fromYamlArray | toYaml | nindent 8 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
{{- $panels := list }}{{ $source := dict "type" "prometheus" "uid" "${datasource}" }}
{{- range $index, $panel := .Files.Get "files/panels.yaml" | fromYamlArray }}
{{- $targets := list }}
{{- range $legend, $query := $panel.queries }}
{{- $targets = append $targets (dict "refId" (print "Q" (len $targets)) "legendFormat" $legend "expr" (replace "NAMESPACE" $here $query)) }}
{{- end }}
{{- $panels = append $panels (dict
  "id" (add1 $index)
  "type" "timeseries"
  "title" $panel.title
  "datasource" $source
  "targets" $targets
  "fieldConfig" (dict "defaults" (dict "unit" $panel.unit "min" 0) "overrides" list)
  "gridPos" (dict "w" 8 "h" 8 "x" (mod $index 3 | mul 8) "y" (div $index 3 | mul 8))
) }}
{{- end }}
{{- $_ := set $metadata.labels "grafana_dashboard" "1" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- toYaml $metadata | nindent 2 }}
data:
  orca-{{ .Release.Namespace }}.json: {{ dict
    "title" (printf "Orca Fleet: %s" .Release.Namespace)
    "uid" (print "orca-" (sha256sum .Release.Namespace | trunc 12))
    "schemaVersion" 39
    "refresh" "30s"
    "time" (dict "from" "now-3h" "to" "now")
    "templating" (dict "list" (list (dict "name" "datasource" "type" "datasource" "query" "prometheus")))
    "panels" $panels
    | toJson | quote }}
{{- end }}
