apiVersion: orcafleet.dev/v1alpha1
kind: AgentProfile
metadata:
  name: hello
spec:
  description: Calls real tools with a scripted model, so it needs no key.
  model: demo:scripted
  tools: ["@default", "@sandbox"]
