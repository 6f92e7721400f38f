{{- $values := .Values.conductor }}{{ $me := list . "conductor" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "orca.metadata" $me | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector: {{ include "orca.selector" "conductor" }}
  template:
    metadata:
      labels: {{- include "orca.labels" $me | nindent 8 }}
      annotations: {{ toJson $values.podAnnotations }}
    spec:
      {{- include "orca.pod" (list . $values 10001) | nindent 6 }}
      {{- include "orca.spread" $me | nindent 6 }}
      serviceAccountName: {{ include "orca.name" . }}-conductor
      terminationGracePeriodSeconds: 35
      containers:
        - name: conductor
          {{- include "orca.container" . | nindent 10 }}
          command: [dumb-init, --single-child, orcactl, serve, conductor]
          env:
            - {name: ORCA_HOST, value: 0.0.0.0}
            - {name: ORCA_LOG_LEVEL, value: {{ .Values.logLevel }}}
            - name: ORCA_API_KEY
              valueFrom: {secretKeyRef: {name: {{ include "orca.name" . }}-admin, key: api-key}}
            {{- include "orca.key" (list . "ORCA_HASH_KEY" "hash-key") | nindent 12 }}
            {{- include "orca.sharedEnv" . | nindent 12 }}
            {{- if .Values.outbound.caConfigMap }}
            - {name: SSL_CERT_FILE, value: /etc/orca/ca/ca.crt}
            {{- end }}
            {{- include "orca.env" $values.env | indent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: internal, containerPort: 8081}
          {{- include "orca.probes" "http" | nindent 10 }}
          # The pod goes on taking requests until every node has dropped it from the Service.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          resources: {{ toJson $values.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.outbound.caConfigMap }}
            - {name: ca, mountPath: /etc/orca/ca}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
        {{- with .Values.outbound.caConfigMap }}
        - {name: ca, configMap: {name: {{ quote . }}}}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "orca.metadata" $me | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {{ include "orca.selector" "conductor" }}
