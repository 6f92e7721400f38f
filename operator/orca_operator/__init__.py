"""The operator: it turns AgentProfiles, Runners and Sandboxes into pods and into what conductors know."""
