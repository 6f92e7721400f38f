"""On a real cluster: warm starts against cold ones, and the operator against Kubernetes alone.

`python -m benchmarks.cluster` needs what the cluster tests need. The native cluster runs without its stand-in for a
policy-enforcing network plugin, which would add a second to every new pod.
"""

import argparse
import json
import os
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from time import perf_counter
from typing import Any

import httpx

from orca_core.kube import POD, PROFILE, SANDBOX, Kind
from orca_core.policy import SandboxPolicy
from orca_core.resources import RUNNER_LABEL, RUNNER_POD_LABEL, SandboxSpec
from tests.cluster import clusters
from tests.cluster.release import Release, condition, manifest, name_of
from tests.support.api import sse_events, unique
from tests.support.model import mock_model, say, script
from tests.support.waiting import eventually

Json = dict[str, Any]
LABEL = "benchmark"
# Whatever the last step set going has this long to end before the next is timed.
QUIET_SECONDS = 1.5
IDLE_SECONDS = 15


class Bench:
    def __init__(self, release: Release, kube: httpx.Client) -> None:
        self.release, self.kube, self.cluster = release, kube, release.cluster

    def first_token(self, profile: str, session: str | None = None) -> tuple[float, str]:
        time.sleep(QUIET_SECONDS)
        body, start = {"profile": profile, "prompt": "hello", "sessionId": session}, perf_counter()
        with self.release.api.stream("POST", "/api/runs", json=body, headers={"Accept": "text/event-stream"}) as stream:
            times = [perf_counter() for event in sse_events(stream) if event["type"] == "assistant"]
            return times[0] - start, stream.headers["X-Session-Id"]

    def starts(self) -> dict[str, float]:
        api, release = self.release.api, self.release
        profile = api.profile(sandbox={"idleTimeout": "100ms"})
        eventually(lambda: release.warm() == 2)
        warm, session = self.first_token(profile)
        eventually(lambda: not api.read(f"/api/sessions/{session}").get("runner") and release.warm() == 2)
        resumed, _ = self.first_token(profile, session)
        eventually(lambda: not api.read(f"/api/sessions/{session}").get("runner") and release.warm() == 2)
        cold, session = self.first_token(api.profile(sandbox={"resources": {"memoryMB": 1000}}))
        api.delete(f"/api/sessions/{session}")
        return {"new session, warm pod": warm, "resumed, warm pod": resumed, "cold": cold, "bare": self.bare_pod()}

    def bare_pod(self) -> float:
        """From the request for a pod to its Python's first connection."""
        with socket.create_server((self.cluster.host, 0)) as listener:
            listener.settimeout(120)
            command = ["python3", "-c", f"import socket; socket.create_connection({listener.getsockname()})"]
            containers = [{"name": "python", "image": self.cluster.python_image, "command": command}]
            containers[0]["imagePullPolicy"] = "IfNotPresent"
            pod = POD.new({"name": unique("bare")}, spec={"restartPolicy": "Never", "containers": containers})
            time.sleep(QUIET_SECONDS)
            start = perf_counter()
            self.kube.post(POD.path("default"), json=pod).raise_for_status()
            listener.accept()[0].close()
            took = perf_counter() - start
        self.kube.delete(POD.path("default", name_of(pod)))
        return took

    def worker_mebibytes(self) -> float:
        """The resident memory of the worker in a warm sandbox."""
        eventually(lambda: self.release.warm() == 2)

        def warm_pods() -> list[Json]:
            ready = {
                name_of(one) for one in self.release.sandboxes() if _is_ready(one) and "session" not in one["spec"]
            }
            return [pod for pod in self.release.pods("sandbox") if name_of(pod) in ready]

        pod = eventually(warm_pods)[0]
        # A pod is Ready as soon as its containers run, while its worker is still importing.
        time.sleep(IDLE_SECONDS)
        statuses = self.release.kubectl("exec", name_of(pod), "-c", "worker", "--", "sh", "-c", "cat /proc/*/status")
        return max(map(int, re.findall(r"VmRSS:\s+(\d+)", statuses))) / 1024

    def noticed(self, state: str, fault: Callable[[Json], object]) -> float:
        """Seconds from a fault in the runner's pod until the API shows it. The runner is then waited for."""
        release = self.release
        [pod] = release.pods("runner")
        start = perf_counter()
        fault(pod)
        eventually(lambda: release.topology()[name_of(pod)]["state"] == state)
        took = perf_counter() - start
        eventually(lambda: [one["state"] for one in release.topology().values()] == ["live"], 180)
        return took

    def membership(self) -> tuple[float, float]:
        hung = self.noticed("unreachable", lambda pod: self.cluster.signal(pod, "runner", "SIGSTOP"))
        # An idle runner would be gone before it could be seen to drain.
        self.release.api.submit(self.release.api.profile(), script(say("word ", times=50, pace=0.1)))
        return self.noticed("draining", lambda pod: self.kube.delete(POD.path_of(pod))), hung

    def at_once(self, kind: Kind, objects: list[Json], ready: Callable[[Json], bool]) -> tuple[float, float]:
        """The seconds that `kubectl apply` takes, and the seconds from its start until all have been ready."""
        path, left = kind.path(objects[0]["metadata"]["namespace"]), set(map(name_of, objects))
        query = {"labelSelector": LABEL, "watch": "1", "timeoutSeconds": "900"}
        time.sleep(QUIET_SECONDS)
        start = perf_counter()
        self.cluster.apply(*objects)
        applied = perf_counter() - start
        with self.kube.stream("GET", path, params=query) as watch, closing(watch.iter_lines()) as lines:
            for line in lines:
                if ready(item := json.loads(line)["object"]):
                    left.discard(name_of(item))
                if not left:
                    return applied, perf_counter() - start
        raise TimeoutError(f"{len(left)} {kind.plural} never became ready")

    def remove(self, kind: Kind, namespace: str) -> None:
        self.kube.delete(kind.path(namespace), params={"labelSelector": LABEL, "gracePeriodSeconds": 1})

    def profiles(self, count: int) -> tuple[float, float]:
        spec = {"model": "openai:mock", "systemPrompt": "You are a research assistant."}
        objects = [manifest(PROFILE.name, f"agent-{n}", "default", spec, labels={LABEL: ""}) for n in range(count)]
        times = self.at_once(PROFILE, objects, lambda item: condition(item).get("status") == "True")
        self.remove(PROFILE, "default")
        return times

    def sandboxes(self, count: int) -> tuple[float, float]:
        """The plain pods are copies of a Sandbox's pod. In both, the worker dials a listener that never answers."""
        release, home = self.release, self.release.namespace
        [runner] = release.pods("runner")
        labels = {LABEL: "", RUNNER_LABEL: LABEL, RUNNER_POD_LABEL: LABEL}
        owners = [POD.owner(name_of(runner), runner["metadata"]["uid"])]

        def pods_left() -> list[Json]:
            query = {"labelSelector": f"{RUNNER_LABEL}={LABEL}"}
            return list(self.kube.get(POD.path(home), params=query).json()["items"])

        with socket.create_server((self.cluster.host, 0), backlog=4096) as silent:
            spec = SandboxSpec(
                runner_url="http://{}:{}".format(*silent.getsockname()),
                token="unused",
                worker_image=runner["spec"]["containers"][0]["image"],
                grace_seconds=1,
                template=SandboxPolicy().template(),
            ).to_wire()
            objects = [
                manifest(SANDBOX.name, f"sbx-{n}", home, spec, labels=labels, ownerReferences=owners)
                for n in range(count)
            ]
            _, managed = self.at_once(SANDBOX, objects, _is_ready)
            copied = {name: value for name, value in pods_left()[0]["spec"].items() if name != "nodeName"}
            self.remove(SANDBOX, home)
            eventually(lambda: time.sleep(1) or not pods_left(), 600)
            objects = [
                POD.new({"name": f"plain-{n}", "namespace": home, "labels": labels}, spec=copied) for n in range(count)
            ]
            _, plain = self.at_once(POD, objects, _is_ready)
            self.remove(POD, home)
            eventually(lambda: time.sleep(1) or not pods_left(), 600)
        return managed, plain


def _is_ready(item: Json) -> bool:
    return any(
        (one["type"], one["status"]) == ("Ready", "True") for one in item.get("status", {}).get("conditions", ())
    )


@contextmanager
def _kube_api(cluster: clusters.Cluster) -> Iterator[httpx.Client]:
    """Starting kubectl for each request would be a tenth of a pod's start."""
    command = [clusters.program("kubectl"), "--kubeconfig", cluster.kubeconfig, "proxy", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", proxy.stdout.readline())[0]
            with httpx.Client(base_url=f"http://{address}", timeout=600, trust_env=False) as client:
                yield client
        finally:
            proxy.kill()


def measure(bench: Bench, options: argparse.Namespace) -> None:
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f} at the start")
    rounds = [bench.starts() for _ in range(options.rounds)]
    medians = {name: statistics.median(one[name] for one in rounds) for name in rounds[0]}
    cold, bare = medians.pop("cold"), medians.pop("bare")
    print(f"Medians of {options.rounds}. First token on a cold sandbox pod: {1e3 * cold:.0f} ms. ", end="")
    print(f"A bare cold Python pod: {1e3 * bare:.0f} ms.")
    for name, took in medians.items():
        print(f"First token, {name}: {1e3 * took:.0f} ms ({took / cold:.3f} of cold, {took / bare:.3f} of bare)")
    print(f"Idle sandbox worker with OpenAI's SDK: {bench.worker_mebibytes():.0f} MiB")
    print(
        "A deleted runner is draining after {:.2f} s, a hung one unreachable after {:.1f} s".format(*bench.membership())
    )
    applied, ready = bench.profiles(options.profiles)
    print(f"{options.profiles} AgentProfiles: applied in {applied:.1f} s, all Ready after {ready:.1f} s ", end="")
    print(f"(target {2 * applied + 5:.1f} s)", flush=True)
    managed, plain = bench.sandboxes(options.sandboxes)
    print(
        f"{options.sandboxes} Sandboxes ready after {managed:.1f} s, the same pods alone after {plain:.1f} s ", end=""
    )
    print(f"({managed / plain:.2f} times, target 1.25)")
    bench.release.upgrade({"runner": {"env": {"ANTHROPIC_API_KEY": "unused"}}})
    bench.release.settle()
    print(f"Idle sandbox worker with Anthropic's SDK too: {bench.worker_mebibytes():.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--profiles", type=int, default=500)
    parser.add_argument("--sandboxes", type=int, default=100)
    options = parser.parse_args()
    try:
        found = clusters.available()
    except clusters.NoCluster as reason:
        raise SystemExit(str(reason)) from None
    with (
        found.running(keep=False, enforce_policies=False) as cluster,
        mock_model(cluster.host) as model,
        closing(Release(cluster, "orca", "orca", model.env, {"runner": {"replicas": 1}})) as release,
        _kube_api(cluster) as kube,
    ):
        release.install()
        measure(Bench(release, kube), options)


if __name__ == "__main__":
    main()
