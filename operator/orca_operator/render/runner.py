"""A Runner's StatefulSet and its disruption budget."""

from orca_core.codec import Json
from orca_core.kube import ACCOUNT, BUDGET, RUNNER, STATEFUL_SET
from orca_core.resources import COMPONENT_LABEL, RUNNER_LABEL, STOP_MARGIN_SECONDS, RunnerSpec
from orca_core.settings import RUNNER_PORT, RUNNER_WORKER_PORT, WORKER_PORT
from orca_operator.render import pods
from orca_operator.settings import OperatorSettings

_RESOURCES = {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "2Gi"}}
_CA_DIR = "/etc/orca/ca"
_SHARED_WORKER_URL = f"http://127.0.0.1:{WORKER_PORT}"
_ASK_SHARED_WORKER = f"from urllib.request import urlopen; urlopen('{_SHARED_WORKER_URL}/healthz')"
# A hung process cannot use the long grace that its runs have, so a failed probe gives it a short one.
_LIVENESS = {"periodSeconds": 5, "timeoutSeconds": 4, "failureThreshold": 6, "terminationGracePeriodSeconds": 2}
# What Kubernetes would mount into every container. The shared worker must not have it.
_ACCOUNT_VOLUME = {
    "name": "account",
    "projected": {
        "sources": [
            {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
            {"configMap": {"name": "kube-root-ca.crt"}},
        ]
    },
}


def selector(runner_name: str) -> dict[str, str]:
    return {COMPONENT_LABEL: "runner", RUNNER_LABEL: runner_name}


def base_url(settings: OperatorSettings, pod_name: str) -> str:
    return f"http://{pod_name}.{settings.release}-runners.{settings.namespace}.svc:{RUNNER_PORT}"


def budget(runner: Json) -> Json:
    return BUDGET.new(
        _metadata(runner),
        spec={
            "maxUnavailable": 1,
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
            "selector": {"matchLabels": selector(runner["metadata"]["name"])},
        },
    )


def stateful_set(settings: OperatorSettings, runner: Json, spec: RunnerSpec) -> Json:
    name, metadata = runner["metadata"]["name"], _metadata(runner)
    volumes = [_ACCOUNT_VOLUME, pods.scratch("tmp", 1024)]
    if settings.ca_config_map:
        volumes.append({"name": "ca", "configMap": {"name": settings.ca_config_map}})
    if spec.shared_worker:
        volumes += [pods.scratch("worker-state", 4096), pods.scratch("worker-tmp", 1024)]
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": selector(name)},
    }
    constraints = [spread] if spec.topology_spread_constraints is None else spec.topology_spread_constraints
    pod = pods.pod_spec(
        settings,
        serviceAccountName=f"{settings.release}-runner",
        terminationGracePeriodSeconds=spec.max_run_seconds + STOP_MARGIN_SECONDS,
        nodeSelector=spec.node_selector,
        tolerations=spec.tolerations,
        affinity=spec.affinity,
        topologySpreadConstraints=constraints,
        priorityClassName=spec.priority_class_name,
        initContainers=spec.shared_worker and [_shared_worker(settings, spec)],
        containers=[_runner(settings, name, spec)],
        volumes=volumes,
    )
    return STATEFUL_SET.new(
        metadata,
        spec={
            "replicas": spec.replicas,
            "serviceName": f"{settings.release}-runners",
            "podManagementPolicy": "Parallel",
            # Conductors must see a new pod as live before the next one starts to drain.
            "minReadySeconds": 3,
            "selector": {"matchLabels": selector(name)},
            "template": {
                "metadata": {"labels": metadata["labels"], "annotations": dict(spec.pod_annotations or {})},
                "spec": pod,
            },
        },
    )


def _metadata(runner: Json) -> Json:
    name = runner["metadata"]["name"]
    return pods.owned_by(RUNNER, runner, f"{name}-runner", pods.labels("runner", {RUNNER_LABEL: name}))


def _runner(settings: OperatorSettings, name: str, spec: RunnerSpec) -> Json:
    image = spec.image or settings.image
    fields = {"ORCA_POD_NAME": "metadata.name", "ORCA_POD_UID": "metadata.uid", "ORCA_WORKER_HOST": "status.podIP"}
    env = [{"name": key, "valueFrom": {"fieldRef": {"fieldPath": path}}} for key, path in fields.items()]
    env += settings.runner_env
    env += pods.variables(
        RUNNER_BASE_URL=base_url(settings, "$(ORCA_POD_NAME)"),
        ORCA_HOST=settings.host,
        ORCA_LOG_LEVEL=settings.log_level,
        ORCA_CONDUCTOR_URL=settings.conductor_url,
        ORCA_SANDBOX_BACKEND="kubernetes",
        ORCA_NAMESPACE=settings.namespace,
        ORCA_RUNNER_NAME=name,
        ORCA_WORKER_IMAGE=image,
    )
    mounts = pods.mounts(account=str(ACCOUNT), tmp="/tmp")
    if settings.ca_config_map:
        env += pods.variables(SSL_CERT_FILE=f"{_CA_DIR}/ca.crt")
        mounts += pods.mounts(ca=_CA_DIR)
    if spec.shared_worker:
        env += [
            *pods.variables(ORCA_SHARED_WORKER_URL=_SHARED_WORKER_URL),
            _token(settings, "ORCA_SHARED_WORKER_TOKEN"),
        ]
    env += [variable.to_wire() for variable in spec.env]
    health = {"httpGet": {"path": "/healthz", "port": "http"}}
    return pods.container(
        settings,
        "runner",
        image,
        pods.serve("runner"),
        # Of two variables with one name, the Runner's own stands.
        env=list({variable["name"]: variable for variable in env}.values()),
        envFrom=spec.env_from,
        ports=[
            {"name": "http", "containerPort": RUNNER_PORT},
            {"name": "workers", "containerPort": RUNNER_WORKER_PORT},
        ],
        resources=_RESOURCES if spec.resources is None else spec.resources,
        volumeMounts=mounts,
        startupProbe=health | {"periodSeconds": 1, "timeoutSeconds": 4, "failureThreshold": 600},
        readinessProbe=health | {"periodSeconds": 2, "timeoutSeconds": 4},
        livenessProbe=health | _LIVENESS,
    )


def _shared_worker(settings: OperatorSettings, spec: RunnerSpec) -> Json:
    """A sidecar, which Kubernetes stops only after the runner has ended."""
    return pods.container(
        settings,
        "worker",
        spec.image or settings.image,
        pods.serve("worker"),
        restartPolicy="Always",
        env=[*pods.variables(ORCA_LOG_LEVEL=settings.log_level), _token(settings, "ORCA_WORKER_TOKEN")],
        resources=settings.worker_resources,
        volumeMounts=pods.mounts(worker_state="/var/orca/state", worker_tmp="/tmp"),
        # It listens on loopback only, where the kubelet cannot ask it.
        livenessProbe=_LIVENESS
        | {
            "exec": {"command": ["python3", "-IS", "-c", _ASK_SHARED_WORKER]},
            "periodSeconds": 20,
            "failureThreshold": 3,
        },
    )


def _token(settings: OperatorSettings, variable: str) -> Json:
    source = {"name": f"{settings.release}-keys", "key": "shared-worker-token"}
    return {"name": variable, "valueFrom": {"secretKeyRef": source}}
