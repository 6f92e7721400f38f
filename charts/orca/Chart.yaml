apiVersion: v2
name: orca
description: AI agents on Kubernetes, each session in a sandbox pod that holds no secret
type: application
version: 0.1.0
appVersion: 0.1.0
# The shared worker is a sidecar container, and conductors use a preStop sleep.
kubeVersion: ">=1.30.0-0"
keywords: [agents, llm, operator, sandbox]
annotations:
  artifacthub.io/license: Apache-2.0
