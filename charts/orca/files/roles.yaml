# The rules of every role that the chart makes. Runners have no rights on pods or Secrets, and conductors have none.
operatorCluster:
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [orcafleet.dev], resources: [agentprofiles], verbs: [list, watch]}
  - {apiGroups: [orcafleet.dev], resources: [agentprofiles/status], verbs: [update]}
operator:
  - {apiGroups: [orcafleet.dev], resources: [runners, sandboxes], verbs: [list, watch]}
  - apiGroups: [orcafleet.dev]
    resources: [runners/status, runners/finalizers, sandboxes/status, sandboxes/finalizers]
    verbs: [update]
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch, create, update]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, update]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [orca-operator], verbs: [get, update]}
tenantSecrets:
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
runner:
  # In a Role, this opens the release's own namespace and no other.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [orcafleet.dev], resources: [runners], verbs: [list, watch]}
  - {apiGroups: [orcafleet.dev], resources: [sandboxes], verbs: [list, watch, create, patch, delete, deletecollection]}
prepareCluster:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [agentprofiles.orcafleet.dev, runners.orcafleet.dev, sandboxes.orcafleet.dev]
    verbs: [get, update]
prepare:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [RELEASE-admin, RELEASE-keys], verbs: [get, update]}
remove:
  - {apiGroups: [apps], resources: [deployments/scale], resourceNames: [RELEASE-operator], verbs: [patch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [deletecollection]}
  - {apiGroups: [""], resources: [pods], verbs: [list, deletecollection]}
  - {apiGroups: [orcafleet.dev], resources: [sandboxes], verbs: [deletecollection]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [orca-operator], verbs: [delete]}
