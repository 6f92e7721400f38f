{{- if not .Values.database.urlSecret.name }}
{{- $values := .Values.postgres }}{{ $me := list . "postgres" }}{{ $name := include "orca.postgres" . }}
{{- $metadata := include "orca.metadata" $me | fromYaml | merge (dict "name" $name) }}
apiVersion: v1
kind: Service
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  selector: {orcafleet.dev/component: postgres}
  ports: [{name: postgres, port: 5432}]
---
# Nothing here names a version of the chart, so an upgrade does not restart the database.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  serviceName: {{ $name }}
  selector: {{ include "orca.selector" "postgres" }}
  template:
    metadata:
      labels: {{- include "orca.labels" $me | nindent 8 }}
      annotations: {{ toJson $values.podAnnotations }}
    spec:
      {{- include "orca.pod" (list . $values 999) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: postgres
          image: {{ quote $values.image }}
          {{- include "orca.restricted" . | nindent 10 }}
          args: [postgres, -c, max_connections={{ int $values.maxConnections }}]
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/orca}
            - {name: POSTGRES_USER, value: orca}
            - {name: POSTGRES_DB, value: orca}
            {{- include "orca.key" (list . "POSTGRES_PASSWORD" "postgres-password") | nindent 12 }}
          ports: [{name: postgres, containerPort: 5432}]
          startupProbe: {tcpSocket: {port: postgres}, periodSeconds: 1, failureThreshold: 3600}
          readinessProbe:
            exec: {command: [pg_isready, --quiet, --host=127.0.0.1, --username=orca]}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $values.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: sockets, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory}}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- if kindIs "string" $values.storageClassName }}
        storageClassName: {{ quote $values.storageClassName }}
        {{- end }}
        resources: {requests: {storage: {{ $values.storage }}}}
{{- end }}
