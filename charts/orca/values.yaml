# One image runs every component.
image:
  repository: orca-fleet
  # Empty, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# debug, info, warning or error.
logLevel: info

conductor:
  replicas: 2
  # More variables: a map of names to values, or a list as in a pod's spec.
  env: {}
  service:
    type: ClusterIP
    nodePort: null
    annotations: {}
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty, replicas are spread over nodes where that is possible.
  topologySpreadConstraints: []
  priorityClassName: ""

operator:
  # Only one acts at a time. A second takes over faster than a new pod starts.
  replicas: 1
  env: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  # The chart's hooks and its test run where the operator does.
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""

# The Runner named `default`. Besides `enabled` and `labels`, any field of a Runner's spec goes here.
# A field that is not set here takes the Runner's default (two replicas), and is left to kubectl or an autoscaler.
runner:
  enabled: true
  # For profiles' runnerSelector.
  labels: {}
  # Provider keys go in a Secret, named here: [{secretRef: {name: provider-keys}}]
  envFrom: []
  # More variables: a map of names to values, or a list as in a pod's spec.
  env: null

# What sandboxes ask of the scheduler. The shell's limits are in each Runner and profile.
sandbox:
  workerResources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {cpu: "2", memory: 1Gi}
  shellRequests: {cpu: 10m, memory: 32Mi}

tenants:
  # Namespaces whose AgentProfiles are served, besides the release's.
  namespaces: [default]
  # Namespaces with this label are served too.
  label: orcafleet.dev/tenant
  # Tenants whose profiles may use their own Secrets that are labelled orcafleet.dev/secret=true.
  # The operator can read Secrets in these namespaces, and in no others. Each must exist.
  secretNamespaces: []

database:
  # A Secret that holds the URL of your own PostgreSQL. Set, the chart runs no database.
  urlSecret:
    name: ""
    key: url

# The bundled database: one instance, with no backups.
postgres:
  image: postgres:17
  storage: 10Gi
  # Null, the cluster's default.
  storageClassName: null
  maxConnections: 300
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

networkPolicy:
  enabled: true
  # Peers, as in a NetworkPolicy, that may reach the ports that serve /metrics.
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

# How runners and conductors reach providers and MCP servers. Sandboxes get neither setting.
outbound:
  proxy: ""
  # Hosts to reach directly, besides the cluster's Services.
  noProxy: []
  # A ConfigMap whose ca.crt is trusted besides the system's certificates.
  caConfigMap: ""

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

monitoring:
  # These two need the Prometheus operator's definitions.
  serviceMonitor: false
  alerts: false
  # A ConfigMap that Grafana's dashboard sidecar finds.
  dashboard: false
  # Labels by which your Prometheus selects the ServiceMonitor and the rules.
  labels: {}

uninstall:
  # How long `helm uninstall` lets live runs finish. Keep it a minute below helm's --timeout.
  drainSeconds: 180
