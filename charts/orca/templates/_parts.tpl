{{/* The release's name, made fit for a Service: no dots, and a letter first. */}}
{{- define "orca.name" -}}
{{- regexReplaceAll "^([0-9])" (.Release.Name | replace "." "-") "r${1}" | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{/* A StatefulSet's name has at most 52 characters. */}}
{{- define "orca.postgres" -}}
{{ include "orca.name" . | trunc 43 | trimSuffix "-" }}-postgres
{{- end }}

{{- define "orca.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion | include "orca.text" }}
{{- end }}

{{/* Takes (list $ COMPONENT), as do the others with no comment. */}}
{{- define "orca.labels" -}}
app.kubernetes.io/name: orca
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
orcafleet.dev/component: {{ last . }}
{{- end }}

{{- define "orca.metadata" -}}
name: {{ include "orca.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "orca.labels" . | nindent 2 }}
{{- end }}

{{/* Takes a component's name. */}}
{{- define "orca.selector" -}}
{matchLabels: {orcafleet.dev/component: {{ . }}}}
{{- end }}

{{/* Takes (list $ VALUES UID): the part of a pod's spec that is the same for all. */}}
{{- define "orca.pod" -}}
{{- $root := first . }}{{ $uid := last . -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ $uid }}
  runAsGroup: {{ $uid }}
  fsGroup: {{ $uid }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field, $value := pick (index . 1) "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with $value }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "orca.spread" -}}
{{- with (get (first .).Values (last .)).topologySpreadConstraints -}}
topologySpreadConstraints: {{ toJson . }}
{{- else -}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: {{ include "orca.selector" (last .) }}
{{- end }}
{{- end }}

{{- define "orca.restricted" -}}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes $: a container of the release's image. */}}
{{- define "orca.container" -}}
image: {{ include "orca.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{ include "orca.restricted" . }}
{{- end }}

{{/* Takes a port's name. */}}
{{- define "orca.probes" -}}
startupProbe: {httpGet: {path: /healthz, port: {{ . }}}, periodSeconds: 1, timeoutSeconds: 4, failureThreshold: 600}
readinessProbe: {httpGet: {path: /healthz, port: {{ . }}}, periodSeconds: 2, timeoutSeconds: 4}
livenessProbe: {httpGet: {path: /healthz, port: {{ . }}}, periodSeconds: 5, timeoutSeconds: 4, failureThreshold: 6}
{{- end }}

{{/* Takes variables as a map or as a list, and gives the items of a list. */}}
{{- define "orca.env" -}}
{{- if kindIs "map" . }}
{{- range $name, $value := . }}
{{- if kindIs "map" $value }}
- {{ merge (dict "name" $name) $value | toJson }}
{{- else }}
- {{ dict "name" $name "value" (include "orca.text" $value) | toJson }}
{{- end }}
{{- end }}
{{- else }}
{{- range . }}
- {{ merge (hasKey . "value" | ternary (dict "value" (include "orca.text" .value)) dict) . | toJson }}
{{- end }}
{{- end }}
{{- end }}

{{/* toString would write a million as 1e+06. */}}
{{- define "orca.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* Takes (list $ VARIABLE KEY). */}}
{{- define "orca.key" -}}
- name: {{ index . 1 }}
  valueFrom: {secretKeyRef: {name: {{ include "orca.name" (first .) }}-keys, key: {{ last . }}}}
{{- end }}

{{/* Takes $: the variables that conductors and runners share. */}}
{{- define "orca.sharedEnv" -}}
{{ include "orca.key" (list . "ORCA_COMPONENT_TOKEN" "component-token") }}
{{ include "orca.key" (list . "ORCA_ENCRYPTION_KEYS" "encryption-keys") }}
{{- if .Values.database.urlSecret.name }}
- name: ORCA_DATABASE_URL
  valueFrom: {secretKeyRef: {{ toJson .Values.database.urlSecret }}}
{{- else }}
{{ include "orca.key" (list . "POSTGRES_PASSWORD" "postgres-password") }}
- name: ORCA_DATABASE_URL
  value: postgresql://orca:$(POSTGRES_PASSWORD)@{{ include "orca.postgres" . }}.{{ .Release.Namespace }}.svc/orca
{{- end }}
{{- with .Values.outbound.proxy }}
- {name: HTTP_PROXY, value: {{ quote . }}}
- {name: HTTPS_PROXY, value: {{ quote . }}}
- name: NO_PROXY
  value: {{ concat (list "localhost" "127.0.0.1" ".svc" ".cluster.local") $.Values.outbound.noProxy | join "," | quote }}
{{- end }}
{{- end }}

{{/* Takes (list $ NAME NAMESPACE ACCOUNT RULES ANNOTATIONS): a role and its binding. No namespace, the cluster's. */}}
{{- define "orca.role" -}}
{{- $root := first . }}{{ $namespace := index . 2 }}{{ $account := index . 3 }}
{{- $kind := $namespace | empty | ternary "ClusterRole" "Role" }}
{{- $name := printf "%s-%s" (include "orca.name" $root) (index . 1) }}
{{- if ne $namespace $root.Release.Namespace }}{{ $name = printf "orca:%s:%s" $root.Release.Namespace $name }}{{ end }}
{{- $metadata := dict "name" $name "labels" (include "orca.labels" (list $root $account) | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with last . }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- index . 4 | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "orca.name" $root }}-{{ $account }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}
