{{- $values := .Values.operator }}{{ $me := list . "operator" }}{{ $name := include "orca.name" . }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "orca.metadata" $me | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  selector: {{ include "orca.selector" "operator" }}
  template:
    metadata:
      labels: {{- include "orca.labels" $me | nindent 8 }}
      annotations: {{ toJson $values.podAnnotations }}
    spec:
      {{- include "orca.pod" (list . $values 10001) | nindent 6 }}
      {{- include "orca.spread" $me | nindent 6 }}
      serviceAccountName: {{ $name }}-operator
      terminationGracePeriodSeconds: 10
      containers:
        - name: operator
          {{- include "orca.container" . | nindent 10 }}
          command: [dumb-init, --single-child, orcactl, serve, operator]
          env:
            - {name: ORCA_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: ORCA_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- include "orca.key" (list . "ORCA_COMPONENT_TOKEN" "component-token") | nindent 12 }}
            {{- include "orca.env" (dict
              "ORCA_HOST" "0.0.0.0"
              "ORCA_LOG_LEVEL" .Values.logLevel
              "ORCA_NAMESPACE" .Release.Namespace
              "ORCA_RELEASE" $name
              "ORCA_CONDUCTOR_URL" (printf "http://%s-internal.%s.svc:8081" $name .Release.Namespace)
              "ORCA_IMAGE" (include "orca.image" .)
              "ORCA_IMAGE_PULL_POLICY" .Values.image.pullPolicy
              "ORCA_IMAGE_PULL_SECRETS" (join "," .Values.image.pullSecrets)
              "ORCA_RUNNER_ENV" (include "orca.sharedEnv" . | fromYamlArray | toJson)
              "ORCA_CA_CONFIG_MAP" .Values.outbound.caConfigMap
              "ORCA_WORKER_RESOURCES" (toJson .Values.sandbox.workerResources)
              "ORCA_SHELL_REQUESTS" (toJson .Values.sandbox.shellRequests)
              "ORCA_NETWORK_POLICIES" .Values.networkPolicy.enabled
              "ORCA_TENANT_NAMESPACES" (join "," .Values.tenants.namespaces)
              "ORCA_TENANT_LABEL" .Values.tenants.label
              "ORCA_SECRET_NAMESPACES" (join "," .Values.tenants.secretNamespaces)
              "POD_ID" "orca-operator"
            ) | indent 12 }}
            {{- include "orca.env" $values.env | indent 12 }}
          ports:
            - {name: http, containerPort: 8082}
          {{- include "orca.probes" "http" | nindent 10 }}
          resources: {{ toJson $values.resources }}
