"""What all of the operator's pods have in common. They pass the `restricted` Pod Security level."""

import hashlib
from typing import Any

from orca_core.codec import Json, dumps
from orca_core.kube import Kind
from orca_core.policy import PodOptions
from orca_core.resources import COMPONENT_LABEL, GROUP
from orca_operator.settings import OperatorSettings

MANAGED_LABEL = "app.kubernetes.io/managed-by"
MANAGER = "orca-operator"
NETWORK_LABEL = f"{GROUP}/network"
_USER = 10001


def digest(value: Any) -> str:
    return hashlib.sha256(dumps(value)).hexdigest()[:10]


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}


def labels(component: str, more: dict[str, str]) -> dict[str, str]:
    return {"app.kubernetes.io/name": "orca", MANAGED_LABEL: MANAGER, COMPONENT_LABEL: component, **more}


def owned_by(kind: Kind, owner: Json, name: str, own_labels: dict[str, str]) -> Json:
    metadata = owner["metadata"]
    # Blocking makes a foreground deletion of the owner wait, so that a busy pod still gets its grace.
    reference = kind.owner(metadata["name"], metadata["uid"]) | {"blockOwnerDeletion": True}
    return {"name": name, "namespace": metadata["namespace"], "labels": own_labels, "ownerReferences": [reference]}


def serve(component: str) -> list[str]:
    """As a container's first process, a component would miss a SIGTERM that came while it was starting."""
    return ["dumb-init", "--single-child", "orcactl", "serve", component]


def variables(**values: object) -> list[Json]:
    return [{"name": name, "value": str(value)} for name, value in values.items()]


def mounts(**paths: str) -> list[Json]:
    return [{"name": name.replace("_", "-"), "mountPath": path} for name, path in paths.items()]


def scratch(name: str, mebibytes: int) -> Json:
    return {"name": name, "emptyDir": {"sizeLimit": f"{mebibytes}Mi"}}


def container(settings: OperatorSettings, name: str, image: str, command: list[str], **fields: Any) -> Json:
    return {
        "name": name,
        "image": image,
        "command": command,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        **present(imagePullPolicy=image == settings.image and settings.image_pull_policy, **fields),
    }


def pod_spec(settings: OperatorSettings, pull_secrets: list[str] | None = None, **fields: Any) -> Json:
    secrets = dict.fromkeys((*settings.image_pull_secrets, *(pull_secrets or ())))
    return {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "fsGroup": _USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        **present(imagePullSecrets=[{"name": name} for name in secrets], **fields),
    }


def sandboxed_spec(settings: OperatorSettings, options: PodOptions, **fields: Any) -> Json:
    """A pod that runs where, and under the runtime that, sandboxes do."""
    return pod_spec(
        settings,
        options.image_pull_secrets,
        serviceAccountName=f"{settings.release}-sandbox",
        runtimeClassName=options.runtime_class_name,
        nodeSelector=options.node_selector,
        tolerations=options.tolerations,
        **fields,
    )
