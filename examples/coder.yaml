# Needs OPENAI_API_KEY on the runner.
apiVersion: orcafleet.dev/v1alpha1
kind: AgentProfile
metadata:
  name: coder
spec:
  description: Writes and runs code in a sandbox that has Python and no network.
  runtime: codex
  model: gpt-6-sol
  systemPrompt: |
    You write code in /workspace, which lasts for the session. The sandbox has python3 and no network.
    Run what you write, and fix it until it works. Report what you ran, what it printed, and what you did not test.
  tools: ["@sandbox"]
  limits: {maxTurns: 60, timeoutSeconds: 1200}
