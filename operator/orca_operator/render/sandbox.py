"""A Sandbox's pod, and the NetworkPolicy that confines it."""

from orca_core import shell
from orca_core.codec import Json
from orca_core.kube import NETWORK_POLICY, POD, SANDBOX
from orca_core.profiles import Egress, Resources
from orca_core.resources import RUNNER_LABEL, RUNNER_POD_LABEL, SandboxSpec
from orca_core.settings import RUNNER_WORKER_PORT
from orca_operator.render import pods
from orca_operator.settings import OperatorSettings

_STATE_MB = 1024
_WORKER_TMP_MB = 512
_HELPER_DIR = "/opt/orca-shell"
_COPY_HELPER = (
    "import shutil; from orca_core import shell; "
    f"shutil.copytree(shell.FOLDER, '{_HELPER_DIR}/' + shell.PLACE, dirs_exist_ok=True)"
)
# Private, shared, loopback, link-local, multicast and reserved ranges, and Azure's public-looking host address.
_NOT_INTERNET = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "168.63.129.16/32",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "224.0.0.0/3",
]
_CLUSTER_DNS = {
    "to": [{"namespaceSelector": {}, "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}}}],
    "ports": [{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}],
}


def pod(settings: OperatorSettings, sandbox: Json) -> Json:
    spec = SandboxSpec.model_validate(sandbox["spec"])
    template, name = spec.template, sandbox["metadata"]["name"]
    disk_mb = template.resources.disk_mb or 1
    shared = pods.mounts(workspace="/workspace", socket="/run/orca")
    volumes = [
        pods.scratch("workspace", disk_mb),
        pods.scratch("socket", 1),
        pods.scratch("state", _STATE_MB),
        pods.scratch("worker-tmp", _WORKER_TMP_MB),
        pods.scratch("shell-tmp", disk_mb),
    ]
    worker = pods.container(
        settings,
        "worker",
        spec.worker_image,
        pods.serve("worker"),
        env=pods.variables(
            ORCA_RUNNER_URL=spec.runner_url,
            ORCA_WORKER_TOKEN=spec.token,
            ORCA_SANDBOX_ID=name,
            ORCA_LOG_LEVEL=settings.log_level,
        ),
        resources=settings.worker_resources,
        volumeMounts=shared + pods.mounts(state="/var/orca/state", worker_tmp="/tmp"),
    )
    image = template.image or spec.worker_image
    helper_root, helper_mounts, setup = None, [], []
    if image != spec.worker_image:
        # The helper comes out of the worker's image, so that the two are always of one version.
        helper_root = _HELPER_DIR
        helper_mounts = [{"name": "helper", "mountPath": _HELPER_DIR, "readOnly": True}]
        volumes.append(pods.scratch("helper", 1))
        setup = [
            pods.container(
                settings,
                "helper",
                spec.worker_image,
                ["python3", "-I", "-c", _COPY_HELPER],
                resources=settings.worker_resources,
                volumeMounts=pods.mounts(helper=_HELPER_DIR),
            )
        ]
    commands = pods.container(
        settings,
        "shell",
        image,
        shell.command("python3", helper_root, "/run/orca/shell.sock", "/workspace"),
        workingDir="/workspace",
        env=pods.variables(HOME="/tmp"),
        resources=_shell_resources(template.resources, settings.shell_requests),
        volumeMounts=shared + pods.mounts(shell_tmp="/tmp") + helper_mounts,
    )
    # With no way out, a lookup should fail at once, and not after every search domain has timed out.
    closed = settings.network_policies and template.egress == Egress()
    own_labels = pods.labels("sandbox", _origin(sandbox) | {pods.NETWORK_LABEL: network_name(sandbox)})
    return POD.new(
        pods.owned_by(SANDBOX, sandbox, name, own_labels),
        spec=pods.sandboxed_spec(
            settings,
            template,
            restartPolicy="OnFailure",
            terminationGracePeriodSeconds=spec.grace_seconds,
            dnsPolicy=closed and "None",
            dnsConfig=closed and {"nameservers": ["127.0.0.1"]},
            initContainers=setup,
            containers=[worker, commands],
            volumes=volumes,
        ),
    )


def network_name(sandbox: Json) -> str:
    """The sandboxes of one runner pod that have the same egress share a policy.

    The name covers all that the policy is made of, so no two sandboxes want different things of one.
    """
    return f"sandboxes-{pods.digest([sandbox['metadata']['ownerReferences'], _origin(sandbox), _egress(sandbox)])}"


def network_policy(sandbox: Json) -> Json:
    metadata, egress, name = sandbox["metadata"], _egress(sandbox), network_name(sandbox)
    runner_pod = {"statefulset.kubernetes.io/pod-name": metadata["labels"][RUNNER_POD_LABEL]}
    rules: list[Json] = [
        {"to": [{"podSelector": {"matchLabels": runner_pod}}], "ports": [{"port": RUNNER_WORKER_PORT}]}
    ]
    blocks: list[Json] = [{"cidr": cidr} for cidr in egress.cidrs]
    if egress.internet:
        blocks += [{"cidr": "0.0.0.0/0", "except": _NOT_INTERNET}, {"cidr": "2000::/3"}]
    if blocks:
        rules += [{"to": [{"ipBlock": block} for block in blocks]}, _CLUSTER_DNS]
    return NETWORK_POLICY.new(
        {
            "name": name,
            "namespace": metadata["namespace"],
            "labels": pods.labels("sandbox", _origin(sandbox)),
            "ownerReferences": metadata["ownerReferences"],
        },
        spec={
            "podSelector": {"matchLabels": {pods.NETWORK_LABEL: name}},
            "policyTypes": ["Ingress", "Egress"],
            "egress": rules,
        },
    )


def _egress(sandbox: Json) -> Egress:
    return Egress.model_validate(sandbox["spec"]["template"].get("egress", {}))


def _origin(sandbox: Json) -> dict[str, str]:
    return {label: sandbox["metadata"]["labels"][label] for label in (RUNNER_LABEL, RUNNER_POD_LABEL)}


def _shell_resources(asked: Resources, requests: dict[str, str]) -> Json:
    resources: Json = {"limits": {}, "requests": {}}
    for name, unit, limit in (("cpu", "m", asked.cpu), ("memory", "Mi", asked.memory_mb)):
        if limit:
            resources["limits"][name] = f"{limit}{unit}"
            resources["requests"][name] = f"{min(limit, int(requests.get(name, '0').removesuffix(unit)))}{unit}"
    return resources
