# Generated from the models by `python -m orca_operator.reference`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runners.orcafleet.dev
spec:
  group: orcafleet.dev
  scope: Namespaced
  names:
    kind: Runner
    plural: runners
    singular: runner
    shortNames:
    - rnr
    categories:
    - orca
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Replicas
      type: integer
      jsonPath: .spec.replicas
    - name: Live
      type: integer
      jsonPath: .status.liveReplicas
    - name: Sessions
      type: integer
      jsonPath: .status.sessions
    - name: Warm
      type: integer
      jsonPath: .status.warmSandboxes
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Sandboxes
      type: string
      jsonPath: .status.conditions[?(@.type=="SandboxesReady")].reason
      priority: 1
    - name: Policy
      type: string
      jsonPath: .status.conditions[?(@.type=="NetworkPolicyEnforced")].reason
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: A fleet of runner pods, each with a pool of sandboxes. Honoured only in the release's namespace.
        properties:
          spec:
            description: A change to `maxRunSeconds`, or to a field that follows `replicas`, replaces the pods one at a time.
            type: object
            properties:
              capabilities:
                description: The runtimes to offer. One that the image cannot run is not advertised.
                type: array
                minItems: 1
                maxItems: 3
                default:
                - general
                - claude
                - codex
                items:
                  type: string
                  enum:
                  - general
                  - claude
                  - codex
              drain:
                description: Take no new sessions, finish live runs and hibernate every session. The pods keep running.
                type: boolean
                default: false
              allowedTenants:
                description: Globs of the tenants to serve. Omitted, all. A change binds existing sessions at their next run.
                type: array
                maxItems: 1000
                items:
                  type: string
                  minLength: 1
                  maxLength: 512
              allowedHosts:
                description: Globs of private hosts (`host` or `host:port`) that tenants' URLs and web tools may reach. Empty,
                  none.
                type: array
                maxItems: 200
                default: []
                items:
                  type: string
                  minLength: 1
                  maxLength: 512
              variables:
                description: The variables that MCP headers may use. Empty, none.
                type: array
                maxItems: 100
                default: []
                items:
                  type: object
                  required:
                  - name
                  - hosts
                  - tenants
                  properties:
                    name:
                      description: A variable of the runner's environment that MCP headers may use as `${NAME}`.
                      type: string
                      pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                      maxLength: 200
                    hosts:
                      description: Globs of the hosts that it may be sent to.
                      type: array
                      minItems: 1
                      maxItems: 100
                      items:
                        type: string
                        minLength: 1
                        maxLength: 512
                    tenants:
                      description: Globs of the tenants that may use it.
                      type: array
                      minItems: 1
                      maxItems: 100
                      items:
                        type: string
                        minLength: 1
                        maxLength: 512
              maxRunSeconds:
                description: The longest run that a profile may ask for, and how long a stopping runner waits for its runs.
                type: integer
                minimum: 1
                maximum: 604800
                default: 3600
              sandboxes:
                description: The sandbox pool of each runner pod. A change replaces warm sandboxes and leaves bound ones alone.
                type: object
                default:
                  resources: {}
                  warm: 2
                  max: 50
                  idleTimeout: 10m
                  allowedImages: []
                  allowedEgress:
                    internet: false
                    cidrs: []
                  maxResources:
                    cpu: 4000
                    memoryMB: 8192
                    diskMB: 20480
                properties:
                  image:
                    description: The shell's image, which needs `python3`. Omitted, the release's image. Live sandboxes keep
                      theirs.
                    type: string
                    minLength: 1
                    maxLength: 512
                  resources:
                    description: Limits of the shell container. Omitted ones are 1000 millicores, 1024 MiB of memory and 2048
                      MiB of disk.
                    type: object
                    default: {}
                    properties:
                      cpu:
                        description: CPU limit in millicores.
                        type: integer
                        minimum: 10
                        maximum: 1000000
                      memoryMB:
                        description: Memory limit in MiB.
                        type: integer
                        minimum: 32
                        maximum: 10000000
                      diskMB:
                        description: Size limit of the workspace in MiB.
                        type: integer
                        minimum: 1
                        maximum: 10000000
                  runtimeClassName:
                    description: A RuntimeClass such as gVisor or Kata. Omitted, the cluster's default runtime.
                    type: string
                    minLength: 1
                    maxLength: 512
                  nodeSelector:
                    description: Labels of the nodes that may run sandboxes. Omitted, any node.
                    type: object
                    additionalProperties:
                      type: string
                  tolerations:
                    description: Tolerations of sandbox pods, as in a pod's spec.
                    type: array
                    maxItems: 64
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  imagePullSecrets:
                    description: Names of the Secrets that pull sandbox images.
                    type: array
                    maxItems: 64
                    items:
                      type: string
                      minLength: 1
                      maxLength: 512
                  warm:
                    description: Unused sandboxes that each runner pod keeps ready.
                    type: integer
                    minimum: 0
                    maximum: 1000
                    default: 2
                  max:
                    description: Sandboxes per runner pod, warm ones included. At this count the least recently used idle
                      session hibernates.
                    type: integer
                    minimum: 1
                    maximum: 10000
                    default: 50
                  idleTimeout:
                    minimum: 1
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    maxLength: 32
                    description: How long a session stays idle before it hibernates, unless its profile says otherwise.
                    default: 10m
                    x-kubernetes-int-or-string: true
                  allowedImages:
                    description: Globs of the images that profiles may ask for. Empty, none may.
                    type: array
                    maxItems: 200
                    default: []
                    items:
                      type: string
                      minLength: 1
                      maxLength: 512
                  allowedEgress:
                    description: The most that a profile's `sandbox.egress` may open. Omitted, nothing.
                    type: object
                    default:
                      internet: false
                      cidrs: []
                    properties:
                      internet:
                        description: Public addresses. Private and link-local ranges stay closed.
                        type: boolean
                        default: false
                      cidrs:
                        description: Address ranges, such as `10.20.0.0/16`.
                        type: array
                        maxItems: 64
                        default: []
                        items:
                          type: string
                          maxLength: 49
                          format: cidr
                  maxResources:
                    description: The most that a profile's `sandbox.resources` may ask for. An omitted member has no ceiling.
                    type: object
                    default:
                      cpu: 4000
                      memoryMB: 8192
                      diskMB: 20480
                    properties:
                      cpu:
                        description: CPU limit in millicores.
                        type: integer
                        minimum: 10
                        maximum: 1000000
                      memoryMB:
                        description: Memory limit in MiB.
                        type: integer
                        minimum: 32
                        maximum: 10000000
                      diskMB:
                        description: Size limit of the workspace in MiB.
                        type: integer
                        minimum: 1
                        maximum: 10000000
                x-kubernetes-validations:
                - rule: self.warm <= self.max
                  message: sandboxes.warm must not exceed sandboxes.max
              replicas:
                description: Runner pods. A pod that is scaled away finishes its runs and hibernates its sessions first.
                type: integer
                minimum: 0
                maximum: 1000
                default: 2
              sharedWorker:
                description: 'Give each pod the inbound worker that serves `workerMode: static`.'
                type: boolean
                default: false
              image:
                description: The image of the runner and of its workers. Omitted, the release's.
                type: string
                minLength: 1
                maxLength: 512
              env:
                description: Variables of the runner, such as provider keys. No worker or sandbox sees them.
                type: array
                maxItems: 200
                default: []
                items:
                  type: object
                  required:
                  - name
                  properties:
                    name:
                      description: The variable's name. Those that the operator sets are refused.
                      type: string
                      pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                      maxLength: 200
                    value:
                      description: Its value. Anyone who can read the Runner sees it, so use `valueFrom` for a key.
                      type: string
                      maxLength: 32768
                    valueFrom:
                      description: 'Where the value comes from, as in a pod''s spec: `secretKeyRef`, for example.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - rule: '!(self.name in ["ORCA_COMPONENT_TOKEN", "ORCA_CONDUCTOR_URL", "ORCA_DATABASE_URL", "ORCA_ENCRYPTION_KEYS",
                      "ORCA_HOST", "ORCA_NAMESPACE", "ORCA_POD_NAME", "ORCA_POD_UID", "ORCA_RUNNER_LABELS", "ORCA_RUNNER_NAME",
                      "ORCA_RUNNER_POLICY", "ORCA_SANDBOX_BACKEND", "ORCA_SANDBOX_DIR", "ORCA_SHARED_WORKER_TOKEN", "ORCA_SHARED_WORKER_URL",
                      "ORCA_WORKER_HOST", "ORCA_WORKER_IMAGE", "ORCA_WORKER_PORT", "PORT", "RUNNER_BASE_URL"])'
                    message: this variable is set by the operator
                  - rule: '!(has(self.value) && has(self.valueFrom))'
                    message: give either value or valueFrom
              envFrom:
                description: Secrets and ConfigMaps whose keys become variables of the runner, as in a pod's spec.
                type: array
                maxItems: 32
                default: []
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              resources:
                description: Requests and limits of the runner container. Omitted, it requests 100m of CPU and 256Mi, with
                  a 2Gi limit.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              nodeSelector:
                description: Labels of the nodes that may run the pods. Omitted, any node.
                type: object
                additionalProperties:
                  type: string
              tolerations:
                description: Tolerations of the pods, as in a pod's spec.
                type: array
                maxItems: 64
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              affinity:
                description: Affinity of the pods, as in a pod's spec.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              topologySpreadConstraints:
                description: How the pods are spread, as in a pod's spec. Omitted, over nodes where that is possible.
                type: array
                maxItems: 16
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              priorityClassName:
                description: The pods' PriorityClass. Omitted, the cluster's default.
                type: string
                minLength: 1
                maxLength: 512
              podAnnotations:
                description: Annotations of the pods.
                type: object
                additionalProperties:
                  type: string
            default: {}
          status:
            type: object
            properties:
              observedGeneration:
                description: The generation of the resource that this status describes.
                type: integer
              conditions:
                description: '`Ready`, and for a Runner also `SandboxesReady` and `NetworkPolicyEnforced`.'
                type: array
                items:
                  type: object
                  required:
                  - type
                  - status
                  - reason
                  - message
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether it holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: Why, in one word.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the resource that it describes.
                      type: integer
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
              replicas:
                description: Pods that exist, stopping ones included.
                type: integer
              liveReplicas:
                description: Pods that take new sessions.
                type: integer
              selector:
                description: The pods' label selector, for autoscalers.
                type: string
              members:
                description: Each pod's state.
                type: array
                items:
                  type: object
                  required:
                  - pod
                  - hash
                  - state
                  properties:
                    pod:
                      description: The pod's name.
                      type: string
                    hash:
                      description: The hash in the ids of the sessions and runs that start on this pod.
                      type: string
                    state:
                      description: As in `/api/topology`. Only a `live` pod gets new sessions.
                      type: string
                      enum:
                      - live
                      - draining
                      - unreachable
                    message:
                      description: Why the pod is unreachable.
                      type: string
              sessions:
                description: Sessions that the pods hold. It may lag by ten seconds.
                type: integer
              warmSandboxes:
                description: Sandboxes that are ready and unused. It may lag by ten seconds.
                type: integer
            description: What the operator last saw.
        x-kubernetes-validations:
        - rule: self.metadata.name.size() <= 40 && !self.metadata.name.contains('.')
          message: a Runner's name has at most 40 characters, and no dots
