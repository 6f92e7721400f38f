{{- if .Values.networkPolicy.enabled }}
{{- /* By component, then by port: the components that may connect. */}}
{{- $ingress := dict
  "conductor" (dict "8080" (list "anyone") "8081" (list "operator" "runner" "monitoring"))
  "runner" (dict "7070" (list "conductor" "monitoring") "7071" (list "sandbox"))
  "operator" (dict "8082" (list "probe" "monitoring") "8083" (list "probe"))
  "postgres" (dict "5432" (list "conductor" "runner"))
}}
{{- range $component, $ports := $ingress }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "orca.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector: {{ include "orca.selector" $component }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $peers := $ports }}
    - ports: [{port: {{ $port }}}]
      {{- if not (has "anyone" $peers) }}
      from:
        {{- range without $peers "monitoring" }}
        - podSelector: {{ include "orca.selector" . }}
        {{- end }}
        {{- range has "monitoring" $peers | ternary $.Values.networkPolicy.metricsFrom list }}
        - {{ toJson . }}
        {{- end }}
      {{- end }}
    {{- end }}
{{- end }}
---
# Closes everything. The operator's own policies open a sandbox's runner, and what its profile asks for.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "orca.metadata" (list . "sandbox") | nindent 2 }}
spec:
  podSelector: {{ include "orca.selector" "sandbox" }}
  policyTypes: [Ingress, Egress]
---
# The operator admits the probe on two ports, and this lets it out to one. Reaching both shows that nothing enforces it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "orca.metadata" (list . "probe") | nindent 2 }}
spec:
  podSelector: {{ include "orca.selector" "probe" }}
  policyTypes: [Ingress, Egress]
  egress:
    - to: [{podSelector: {{ include "orca.selector" "operator" }}}]
      ports: [{port: 8082}]
{{- end }}
