"""A real cluster that holds the project's image: kind where a Docker engine answers, otherwise the native one."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from pytest_kind import KindCluster

from tests.support.api import unique

ROOT = Path(__file__).parents[2]
TOOLS = Path("/var/cache/orca-fleet/tools/bin")
REPOSITORY = "localhost/orca-fleet"
NODE_PORT = 30080


class NoCluster(Exception):
    pass


def program(name):
    return shutil.which(name, path=f"{TOOLS}{os.pathsep}{os.environ['PATH']}")


def run(*command, input=None, check=True, timeout=900, env=None):
    """Gives stdout, or with `check=False` both streams."""
    done = subprocess.run(
        list(map(str, command)), input=input, capture_output=True, text=True, timeout=timeout, env=env
    )
    assert not (check and done.returncode), (
        f"{' '.join(map(str, command))[:500]}:\n{done.stderr}\n{done.stdout[-3000:]}"
    )
    return done.stdout if check else done.stdout + done.stderr


class Cluster:
    """Commands go to this cluster's own kubeconfig, never to the user's current context."""

    kubeconfig: Path
    host: str
    """The address at which pods reach this process."""
    node_host: str
    """The address at which this process reaches NODE_PORT."""
    python_image: str
    postgres_image: str
    tag = ""

    def kubectl(self, *arguments, **options):
        return run(program("kubectl"), "--kubeconfig", self.kubeconfig, *arguments, **options)

    def helm(self, *arguments, **options):
        return run(program("helm"), "--kubeconfig", self.kubeconfig, *arguments, **options)

    def apply(self, *objects, **options):
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return self.kubectl("apply", "-f", "-", input=manifest, **options)

    def retag(self, suffix):
        """The same image under another tag, which makes an upgrade replace every pod."""
        self.ctr("images", "tag", "--force", f"{REPOSITORY}:{self.tag}", f"{REPOSITORY}:{self.tag}-{suffix}")
        return f"{self.tag}-{suffix}"

    def signal(self, pod, container, name):
        """From the node, since a container's first process ignores SIGSTOP and SIGKILL from inside."""
        status = next(one for one in pod["status"]["containerStatuses"] if one["name"] == container)
        self.ctr("tasks", "kill", "--all", "--signal", name, status["containerID"].rpartition("/")[2])

    def ctr(self, *arguments):
        raise NotImplementedError

    def provide_volume(self):
        """Makes sure that the next PersistentVolumeClaim can be bound."""


class Native(Cluster):
    folder = Path("/var/tmp/orca-test-cluster")
    script = Path(__file__).parent / "native/cluster"
    kubeconfig = folder / "admin.conf"
    host = node_host = "10.244.0.1"
    public_host = "203.0.113.1"
    python_image = "localhost/orca-test-python:3.15"
    postgres_image = "localhost/orca-test-postgres:15"

    @contextmanager
    def running(self, keep, enforce_policies):
        try:
            with ThreadPoolExecutor() as pool:
                built = pool.submit(self._build)
                if not (keep and self.folder.exists()):
                    run(self.script, "down")
                    run(self.script, "up", env=os.environ | {"ENFORCE_POLICIES": "1" * enforce_policies})
                self._load(self.python_image, self.postgres_image)
                self._load(built.result())
            with self._network():
                yield self
        finally:
            if not keep:
                run(self.script, "down")

    def ctr(self, *arguments):
        return run("ctr", "--address", self.folder / "containerd.sock", "--namespace", "k8s.io", *arguments)

    def provide_volume(self):
        path = self.folder / unique("volume")
        path.mkdir()
        path.chmod(0o777)
        spec = {"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(path)}}
        self.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": path.name}, "spec": spec})

    def _build(self):
        options = ["--quiet", "--layers", "--isolation", "chroot", "--build-arg", f"BASE={self.python_image}"]
        self.tag = run("buildah", "build", *options, "--tag", REPOSITORY, ROOT).split()[-1][:12]
        return f"{REPOSITORY}:{self.tag}"

    def _load(self, *images):
        loaded = self.ctr("images", "list", "--quiet").split()
        for image in images:
            if image not in loaded:
                archive, source = self.folder / "image.tar", REPOSITORY if image.startswith(REPOSITORY) else image
                run("buildah", "push", "--quiet", source, f"docker-archive:{archive}:{image}")
                self.ctr("images", "import", archive)
                archive.unlink()

    @contextmanager
    def _network(self):
        """Moves this thread, and the threads and processes that it starts, into the node's network."""
        node = (self.folder / "pid").read_text().strip()
        with open("/proc/thread-self/ns/net") as home, open(f"/proc/{node}/ns/net") as there:
            os.setns(there, os.CLONE_NEWNET)
            try:
                yield
            finally:
                os.setns(home, os.CLONE_NEWNET)


class Kind(Cluster):
    """kind's own network plugin enforces policies."""

    name = "orca-test"
    node_host = "127.0.0.1"
    public_host = None
    python_image = "docker.io/library/python:3.15-slim-bookworm"
    postgres_image = "postgres:17"

    @contextmanager
    def running(self, keep, enforce_policies):
        kind = KindCluster(self.name, kind_path=Path(program("kind")), kubectl_path=Path(program("kubectl")))
        self.kubeconfig = kind.kubeconfig_path.absolute()
        try:
            kind.create(Path(__file__).with_name("kind.yaml"))
            self.tag = run("docker", "build", "--quiet", "--tag", REPOSITORY, ROOT).strip().partition(":")[2][:12]
            run("docker", "tag", REPOSITORY, f"{REPOSITORY}:{self.tag}")
            kind.load_docker_image(f"{REPOSITORY}:{self.tag}")
            self.host = self._host()
            yield self
        finally:
            if not keep:
                kind.delete()

    def ctr(self, *arguments):
        return run("docker", "exec", f"{self.name}-control-plane", "ctr", "--namespace", "k8s.io", *arguments)

    def _host(self):
        subnets = json.loads(run("docker", "network", "inspect", "kind"))[0]["IPAM"]["Config"]
        return next(subnet["Gateway"] for subnet in subnets if "." in subnet["Subnet"])


def available():
    """Raises NoCluster, which says what to install, if this machine can run neither kind of cluster."""
    if sys.platform != "linux":
        raise NoCluster("the cluster tests need Linux, where pods can reach the mock provider on the host")
    if program("docker") and subprocess.run(["docker", "info"], capture_output=True, timeout=60).returncode == 0:
        if missing := [name for name in ("kind", "kubectl", "helm") if not program(name)]:
            raise NoCluster(f"install {', '.join(missing)} to run the cluster tests on kind")
        return Kind()
    if os.geteuid() or not (TOOLS / "kubelet").exists():
        raise NoCluster(
            "the cluster tests need Docker with kind, kubectl and helm, "
            "or root on Debian after running .ci/install-cluster-tools"
        )
    return Native()
