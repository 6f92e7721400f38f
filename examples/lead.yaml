# Needs ANTHROPIC_API_KEY on the runner, and the profiles of researcher.yaml and coder.yaml.
apiVersion: orcafleet.dev/v1alpha1
kind: AgentProfile
metadata:
  name: lead
spec:
  description: Splits a task between the researcher and the coder, and joins their answers.
  runtime: claude
  model: claude-sonnet-4-6
  systemPrompt: |
    You lead two agents: researcher finds facts on the web, and coder writes and runs code.
    Give each part of the task to one of them with delegate_run. They see only the prompt that you write, so make it whole.
    Check their answers against each other, then give one answer.
  tools: ["@orchestration"]
  delegates: [researcher, coder]
  # The tokens and turns cover the delegated runs too.
  limits: {maxTurns: 150, maxTokensPerRun: 3000000}
