# Generated from the models by `python -m orca_operator.reference`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxes.orcafleet.dev
spec:
  group: orcafleet.dev
  scope: Namespaced
  names:
    kind: Sandbox
    plural: sandboxes
    singular: sandbox
    shortNames:
    - sbx
    categories:
    - orca
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Runner
      type: string
      jsonPath: .metadata.labels.orcafleet\.dev/runner-pod
    - name: Tenant
      type: string
      jsonPath: .spec.session.tenant
    - name: Profile
      type: string
      jsonPath: .spec.session.profile
    - name: Session
      type: string
      jsonPath: .spec.session.id
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Node
      type: string
      jsonPath: .status.node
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
        description: A single-use pod that serves one session. Runners make and delete these.
        properties:
          spec:
            description: Written by a runner, never by hand. Only `session` can change, and only once.
            type: object
            required:
            - runnerUrl
            - token
            - workerImage
            - graceSeconds
            - template
            properties:
              runnerUrl:
                description: The worker port of the runner pod that owns the sandbox.
                type: string
                maxLength: 200
              token:
                description: Good for one registration with that runner.
                type: string
                maxLength: 200
              workerImage:
                description: The runner's own image, so that the two are always of one version.
                type: string
                minLength: 1
                maxLength: 512
              graceSeconds:
                description: How long an evicted pod may take to finish its run.
                type: integer
                minimum: 0
              template:
                description: What shapes the pod.
                type: object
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
                  egress:
                    description: What the pod may reach besides its runner.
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
              session:
                description: The one session that the sandbox serves. Absent while it is warm.
                type: object
                required:
                - tenant
                - profile
                - id
                properties:
                  tenant:
                    description: The session's tenant.
                    type: string
                    maxLength: 63
                  profile:
                    description: The session's profile.
                    type: string
                    maxLength: 253
                  id:
                    description: The session's id.
                    type: string
                    maxLength: 200
            x-kubernetes-validations:
            - rule: self.runnerUrl == oldSelf.runnerUrl && self.token == oldSelf.token && self.workerImage == oldSelf.workerImage
                && self.graceSeconds == oldSelf.graceSeconds && self.template == oldSelf.template
              message: only a Sandbox's session can change
            - rule: '!has(oldSelf.session) || (has(self.session) && self.session == oldSelf.session)'
              message: a Sandbox serves one session, ever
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
              phase:
                description: '`Finished` and `Failed` are final: a sandbox never gets a second pod.'
                type: string
                enum:
                - Pending
                - Running
                - Terminating
                - Finished
                - Failed
              node:
                description: The node that the pod is on.
                type: string
            description: What the operator last saw.
        required:
        - spec
        x-kubernetes-validations:
        - rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
          message: a Sandbox's name has at most 63 characters, and no dots
