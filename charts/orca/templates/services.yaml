{{- $public := .Values.conductor.service }}
apiVersion: v1
kind: Service
metadata: {{- include "orca.metadata" (list . "conductor") | nindent 2 }}
  annotations: {{ toJson $public.annotations }}
spec:
  type: {{ $public.type }}
  selector: {orcafleet.dev/component: conductor}
  ports:
    - name: http
      port: 8080
      {{- with $public.nodePort }}
      nodePort: {{ . }}
      {{- end }}
---
# A Service of its own, so that exposing the public one never exposes this port.
apiVersion: v1
kind: Service
metadata: {{- include "orca.metadata" (list . "internal") | nindent 2 }}
spec:
  selector: {orcafleet.dev/component: conductor}
  ports: [{name: metrics, port: 8081}]
---
# Gives every runner pod its name. A stopping runner still serves its runs, so it keeps that name.
apiVersion: v1
kind: Service
metadata: {{- include "orca.metadata" (list . "runners") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {orcafleet.dev/component: runner}
  ports: [{name: metrics, port: 7070}]
---
apiVersion: v1
kind: Service
metadata: {{- include "orca.metadata" (list . "operator") | nindent 2 }}
spec:
  clusterIP: None
  selector: {orcafleet.dev/component: operator}
  ports: [{name: metrics, port: 8082}]
{{- with .Values.ingress }}
{{- if .enabled }}
{{- $host := required "ingress.host is needed when ingress.enabled is set" .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "orca.metadata" (list $ "conductor") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecret }}
  tls: [{hosts: [{{ quote $host }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ include "orca.name" $ }}-conductor, port: {name: http}}}
{{- end }}
{{- end }}
