"""An installed chart, driven as a platform team would: with helm, kubectl and the public API."""

import base64
import json
import re
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import httpx

from tests.cluster.clusters import NODE_PORT, REPOSITORY, ROOT, program
from tests.support.api import Api, unique
from tests.support.model import call, script
from tests.support.waiting import eventually

API_VERSION = "orcafleet.dev/v1alpha1"
COMPONENT = "orcafleet.dev/component"
# Several releases must fit on one small node.
_SMALL = {"resources": {"requests": {"cpu": "20m"}}}


def merged(base, changes):
    nested = {
        name: merged(base[name], one) for name, one in changes.items() if isinstance(base.get(name), dict) and one
    }
    return base | changes | nested


def manifest(kind, name, namespace, spec, **metadata):
    metadata = {"name": name, "namespace": namespace, **metadata}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}


def namespace(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def secret(name, namespace, labels=None, **values):
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values}


def condition(item, kind="Ready"):
    """Empty until the operator has seen the latest spec."""
    found = [one for one in item.get("status", {}).get("conditions", ()) if one["type"] == kind]
    return found[0] if found and found[0]["observedGeneration"] == item["metadata"]["generation"] else {}


def bash(command):
    return script(call("bash", command=command))


def name_of(item):
    return item["metadata"]["name"]


class Release:
    def __init__(self, cluster, name, namespace, provider_env, values=None):
        self.cluster, self.name, self.namespace, self.provider_env = cluster, name, namespace, provider_env
        self.prefix = name.replace(".", "-")
        self.provider_keys = [{"secretRef": {"name": "provider-keys"}}]
        self._open = ExitStack()
        defaults = {
            "image": {"repository": REPOSITORY, "tag": cluster.tag},
            "postgres": {"image": cluster.postgres_image, **_SMALL},
            "operator": _SMALL,
            "conductor": {"service": {"type": "NodePort", "nodePort": NODE_PORT}, **_SMALL},
            "runner": {"envFrom": self.provider_keys, **_SMALL},
            "sandbox": {
                "workerResources": {"requests": {"cpu": "1m", "memory": "32Mi"}},
                "shellRequests": {"cpu": "1m"},
            },
        }
        self.values = merged(defaults, values or {})

    def install(self):
        self.cluster.provide_volume()
        self.cluster.apply(
            namespace(self.namespace, **{"pod-security.kubernetes.io/enforce": "restricted"}),
            secret("provider-keys", self.namespace, **self.provider_env),
        )
        self.upgrade()
        self.close()
        self.settle()
        self.url = f"http://{self.cluster.node_host}:{NODE_PORT}"
        if self.values["conductor"]["service"]["type"] == "ClusterIP":
            self.url = self._open.enter_context(self.forwarded(f"service/{self.prefix}-conductor", 8080))
        self.api = self._open.enter_context(Api(self.url, self.secret(f"{self.prefix}-admin")["api-key"]))
        eventually(self._answers, what="the conductor's Service")

    def upgrade(self, changes=None):
        self.values = merged(self.values, changes or {})
        self.helm("upgrade", "--install", self.name, ROOT / "charts/orca", "-f", "-", input=json.dumps(self.values))

    def settle(self):
        """Waits until every component runs what was last applied."""
        for component in ("operator", "conductor"):
            self.kubectl("rollout", "status", f"deployment/{self.prefix}-{component}", "--timeout=240s")
        self.wait("runner", "default", seconds=240)

    def close(self):
        self._open.close()

    @contextmanager
    def operator_down(self):
        self.kubectl("scale", f"deployment/{self.prefix}-operator", "--replicas=0")
        try:
            eventually(lambda: not self.pods("operator"))
            yield
        finally:
            self.kubectl("scale", f"deployment/{self.prefix}-operator", "--replicas=1")

    def evict(self, pod):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/{self.namespace}/pods/{pod}/eviction"
        self.kubectl("create", "--raw", path, "-f", "-", input=json.dumps(eviction))

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.api.get("/healthz", timeout=2).is_success

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("--namespace", self.namespace, *arguments, **options)

    def helm(self, *arguments, **options):
        return self.cluster.helm("--namespace", self.namespace, *arguments, **options)

    def get(self, *arguments):
        """None if there is no such object."""
        return json.loads(self.kubectl("get", *arguments, "--ignore-not-found", "-o", "json") or "null")

    def list(self, kind, selector=""):
        return (self.get(kind, "--selector", selector) or {"items": []})["items"]

    def patch(self, kind, name, **spec):
        self.kubectl("patch", kind, name, "--type=merge", "--patch", json.dumps({"spec": spec}))

    def secret(self, name):
        return {key: base64.b64decode(value).decode() for key, value in self.get("secret", name)["data"].items()}

    def wait(self, kind, name, reason=None, of="Ready", namespace=None, seconds=120):
        """Waits until a condition holds, or has this reason, and gives it."""
        found = {}

        def reached():
            time.sleep(0.1)  # Each look starts a process.
            found.update(condition(self.get(kind, name, "--namespace", namespace or self.namespace), of))
            return found.get("reason") == reason if reason else found.get("status") == "True"

        eventually(reached, seconds, what=found)
        return found

    def profile(self, namespace="default", reason=None, **spec):
        """Applies an AgentProfile on the mock provider, waits for its verdict, and gives its name."""
        name, spec = unique("agent"), {"model": "openai:mock", "tools": ["@default", "@sandbox"]} | spec
        self.cluster.apply(manifest("AgentProfile", name, namespace, spec))
        self.wait("agentprofile", name, reason, namespace=namespace)
        return name

    def pods(self, component, runner=None):
        return self.list("pods", f"{COMPONENT}={component}" + (f",orcafleet.dev/runner={runner}" if runner else ""))

    def sandboxes(self, runner="default"):
        return self.list("sandboxes", f"orcafleet.dev/runner={runner}")

    def pod_of(self, run):
        """The pod of the run's session."""

        def bound():
            return [one for one in self.list("sandboxes") if one["spec"].get("session", {}).get("id") == run.session]

        return self.get("pod", name_of(eventually(bound)[0]))

    def runner_pod_of(self, run):
        owner = self.api.session(run)["runner"]
        members = [member for runner in self.list("runners") for member in runner.get("status", {}).get("members", ())]
        return next(member["pod"] for member in members if member["hash"] == owner)

    def topology(self, runner="default", api=None):
        """By pod name."""
        members = (api or self.api).read("/api/topology")
        return {httpx.URL(one["url"]).host.partition(".")[0]: one for one in members if one.get("runner") == runner}

    def pool_profile(self, runner, **spec):
        """A profile, made over REST, that only this Runner serves."""
        return self.api.profile(runnerSelector={"pool": runner}, **spec)

    def warm(self, runner="default"):
        return sum((one.get("sandboxes") or {}).get("warm", 0) for one in self.topology(runner).values())

    @contextmanager
    def forwarded(self, pod, port):
        """The URL of one pod's port."""
        command = [program("kubectl"), "--kubeconfig", self.cluster.kubeconfig, "--namespace", self.namespace]
        with subprocess.Popen(
            [*command, "port-forward", "--address=127.0.0.1", pod, f":{port}"], stdout=subprocess.PIPE, text=True
        ) as forward:
            try:
                yield "http://" + re.search(r"127\.0\.0\.1:\d+", forward.stdout.readline())[0]
            finally:
                forward.kill()

    def describe(self):
        """For the report of a failed test."""
        parts = [self.kubectl("get", "orca,pods", "--all-namespaces", "-o", "wide", check=False)]
        parts += self.kubectl("get", "events", "--field-selector=type=Warning", check=False).splitlines()[-15:]
        for component in ("operator", "conductor", "runner"):
            selector = f"--selector={COMPONENT}={component}"
            parts.append(self.kubectl("logs", selector, "--prefix", "--tail=15", "--ignore-errors", check=False))
        return "\n".join(parts)
