# Generated from the models by `python -m orca_operator.reference`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentprofiles.orcafleet.dev
spec:
  group: orcafleet.dev
  scope: Namespaced
  names:
    kind: AgentProfile
    plural: agentprofiles
    singular: agentprofile
    shortNames:
    - agent
    categories:
    - orca
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Runtime
      type: string
      jsonPath: .spec.runtime
    - name: Model
      type: string
      jsonPath: .spec.model
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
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
        description: 'An agent: its model, instructions and tools. Its namespace is its tenant.'
        properties:
          spec:
            description: 'Sessions keep the profile that they were created with: a change applies to new sessions only.'
            type: object
            properties:
              runtime:
                description: 'The agent loop: `general` (any provider), `claude` (Claude Agent SDK) or `codex` (Codex SDK).'
                type: string
                enum:
                - general
                - claude
                - codex
                default: general
              model:
                description: '`provider:model` for `general`, a bare name for the others. Omitted, the runtime''s default
                  model.'
                type: string
                minLength: 1
                maxLength: 512
              description:
                description: What the agent is for. Shown to people, and to agents that can call it.
                type: string
                maxLength: 2000
              systemPrompt:
                description: Instructions that precede every conversation.
                type: string
                maxLength: 1000000
              tools:
                description: Tool names, globs and bundles such as `@sandbox`. An empty list gives no tools.
                type: array
                maxItems: 200
                default:
                - '@default'
                items:
                  type: string
                  minLength: 1
                  maxLength: 512
              skills:
                description: Names of the tenant's skills to give the agent.
                type: array
                maxItems: 100
                items:
                  type: string
                  pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                  maxLength: 253
              mcpServers:
                description: External MCP servers, reached through the runner.
                type: array
                maxItems: 32
                items:
                  type: object
                  required:
                  - name
                  properties:
                    name:
                      description: The server's tools reach the agent as `mcp__NAME__TOOL`. The name `runner` is reserved.
                      type: string
                      pattern: ^[A-Za-z0-9]+([_-][A-Za-z0-9]+)*$
                      maxLength: 32
                    transport:
                      description: Streamable HTTP, or the older SSE transport.
                      type: string
                      enum:
                      - http
                      - sse
                      default: http
                    url:
                      description: The server's endpoint. Give this or `ref`.
                      type: string
                      pattern: ^https?://[^\s/?#]+([/?][^\s#]*)?$
                      maxLength: 2048
                    headers:
                      description: Sent with every request. A value may hold `${VAR}` or `secret://NAME`, which the runner
                        resolves.
                      type: object
                      additionalProperties:
                        type: string
                      maxProperties: 32
                    ref:
                      description: '`catalog://NAME`: use that entry of the tenant''s catalog in place of `url` and `headers`.'
                      type: string
                      pattern: ^catalog://.+$
                      maxLength: 300
                  x-kubernetes-validations:
                  - rule: self.name != 'runner'
                    message: the MCP server name 'runner' is reserved
                  - rule: has(self.url) != has(self.ref) && !(has(self.ref) && has(self.headers))
                    message: give either url (with headers, if any) or ref
                x-kubernetes-validations:
                - rule: self.all(a, self.exists_one(b, a.name == b.name))
                  message: two MCP servers have the same name
              fs:
                description: Which stored files the agent may touch. Omitted, only `/agents/{self}/**`.
                type: object
                properties:
                  read:
                    description: Globs of stored paths that the agent may read, beyond its own `/agents/{self}/**`.
                    type: array
                    maxItems: 100
                    items:
                      type: string
                      minLength: 1
                      maxLength: 512
                  write:
                    description: Globs of stored paths that the agent may write.
                    type: array
                    maxItems: 100
                    items:
                      type: string
                      minLength: 1
                      maxLength: 512
                  delete:
                    description: Globs of stored paths that the agent may delete.
                    type: array
                    maxItems: 100
                    items:
                      type: string
                      minLength: 1
                      maxLength: 512
                  deny:
                    description: Globs that are refused whatever the other lists say.
                    type: array
                    maxItems: 100
                    items:
                      type: string
                      minLength: 1
                      maxLength: 512
              sandbox:
                description: How the session's sandbox differs from the Runner's default.
                type: object
                properties:
                  env:
                    description: Variables for the commands that the agent runs. The model can read them, so put no secret
                      here.
                    type: object
                    additionalProperties:
                      type: string
                  idleTimeout:
                    minimum: 1
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    maxLength: 32
                    description: 'How long a session stays idle before it hibernates: `10m`, or nanoseconds. Omitted, the
                      Runner''s applies.'
                    x-kubernetes-int-or-string: true
                  resources:
                    description: Limits of the shell container. Omitted ones are the Runner's. A profile that sets any starts
                      on a cold pod.
                    type: object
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
                  image:
                    description: The shell's image, which needs `python3`. It must match the Runner's `allowedImages`.
                    type: string
                    minLength: 1
                    maxLength: 512
                  egress:
                    description: What the sandbox may reach besides its runner, within the Runner's `allowedEgress`. Omitted,
                      nothing.
                    type: object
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
              workerMode:
                description: 'Where the agent loop runs: in the session''s own sandbox, or in the Runner''s shared worker.'
                type: string
                enum:
                - sandbox
                - static
                default: sandbox
              approvals:
                description: Selectors of the tools that wait for a person's decision before they run.
                type: array
                maxItems: 200
                items:
                  type: string
                  minLength: 1
                  maxLength: 512
              limits:
                description: What one run may spend.
                type: object
                default:
                  maxTokensPerRun: 2000000
                  maxTurns: 100
                  timeoutSeconds: 1800
                  approvalTimeoutSeconds: 900
                properties:
                  maxTokensPerRun:
                    description: Input, cached and output tokens of a run and the runs that it delegates.
                    type: integer
                    minimum: 1
                    maximum: 1000000000000
                    default: 2000000
                  maxTurns:
                    description: Model calls of a run and the runs that it delegates.
                    type: integer
                    minimum: 1
                    maximum: 100000
                    default: 100
                  timeoutSeconds:
                    description: How long a run may take, waits included. At most the Runner's `maxRunSeconds`.
                    type: integer
                    minimum: 1
                    maximum: 604800
                    default: 1800
                  approvalTimeoutSeconds:
                    description: How long a tool call waits for approval before it is denied.
                    type: integer
                    minimum: 1
                    maximum: 604800
                    default: 900
                  maxOutputTokens:
                    description: Output tokens of one model call. Omitted, the provider's default, or 16,384 for Anthropic
                      models.
                    type: integer
                    minimum: 1
                    maximum: 10000000
              delegates:
                description: The profiles that `delegate_run` may start. Omitted, none.
                type: array
                maxItems: 100
                items:
                  type: string
                  pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                  maxLength: 253
              runnerSelector:
                description: Labels that a Runner must have to serve this profile. Omitted, any Runner may.
                type: object
                additionalProperties:
                  type: string
                maxProperties: 32
              baseUrl:
                description: 'The provider''s URL, in place of the runner''s. The runner''s key is never sent to it: see `apiKey`.'
                type: string
                pattern: ^https?://[^\s/?#]+([/?][^\s#]*)?$
                maxLength: 2048
              apiKey:
                description: '`secret://NAME`: the tenant''s own provider key, in place of the runner''s.'
                type: string
                pattern: ^secret://[A-Za-z0-9][A-Za-z0-9._-]*$
                maxLength: 300
              publish:
                description: Serve the profile to public callers through the chat gateway. Omitted, this profile publishes
                  nothing.
                type: object
                properties:
                  slug:
                    description: The agent's name in the gateway's URL. Omitted, the profile's name in lower case with hyphens.
                    type: string
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    maxLength: 253
                  enabled:
                    description: False turns callers away, and keeps keys and conversations.
                    type: boolean
                    default: true
                  visibility:
                    description: A label for listings. Callers need a chat key whatever it says.
                    type: string
                    enum:
                    - private
                    - org
                    - public
                    default: private
                  allowedOrigins:
                    description: Web origins that may call from a browser. Empty, none may.
                    type: array
                    maxItems: 100
                    default: []
                    items:
                      type: string
                      pattern: ^(\*|https?://[^\s/]+)$
                      maxLength: 300
                  rateLimitRpm:
                    description: Messages a minute, over all callers and conductors.
                    type: integer
                    minimum: 1
                    maximum: 1000000
                    default: 60
                  syncMaxDurationSeconds:
                    description: How long a call that does not stream waits for its answer.
                    type: integer
                    minimum: 1
                    maximum: 3600
                    default: 60
                  conversationTtlDays:
                    description: Days of silence after which a conversation ends. Omitted, never.
                    type: integer
                    minimum: 1
                    maximum: 36500
                  exposeToolEvents:
                    description: Show callers the names and states of tool calls, never their output.
                    type: boolean
                    default: false
            x-kubernetes-validations:
            - rule: self.runtime != 'general' || !has(self.model) || self.model.matches('^((openai|anthropic|google|groq):.+|demo:scripted)$')
              message: model must be provider:model, where the provider is one of openai, anthropic, google, groq, or demo:scripted
            - rule: self.runtime == 'general' || !has(self.model) || !self.model.matches('^(openai|anthropic|google|groq|demo)(:|$)')
              message: the claude and codex runtimes take a bare model name
            - rule: '!has(self.model) || self.model != ''demo:scripted'' || !(has(self.baseUrl) || has(self.apiKey))'
              message: demo:scripted takes no baseUrl or apiKey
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
              servedBy:
                description: The namespace of the release that wrote this status.
                type: string
            description: What the operator last saw.
