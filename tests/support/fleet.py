"""Conductors, runners and shared workers as real processes, which a test may stop, kill and freeze."""

import hashlib
import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import httpx
import psutil

from tests.support.api import Api
from tests.support.ports import free_port
from tests.support.waiting import eventually

ADMIN_KEY = "ao_test_adminadminadminadminad"
COMPONENT_TOKEN = "component-token-for-tests"


class Component:
    def __init__(self, kind, log, env):
        self.kind, self.log, self.port = kind, log, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.hash = hashlib.sha256(self.url.encode()).hexdigest()[:8]
        self.env = {"PATH": os.environ["PATH"], "HOME": str(log.parent), "PORT": str(self.port), **env}
        self.process = None

    def start(self):
        with self.log.open("ab") as log:
            command = [sys.executable, "-m", "orca_cli", "serve", self.kind, "--supervised"]
            self.process = subprocess.Popen(command, env=self.env, stdin=subprocess.PIPE, stdout=log, stderr=log)
        return self

    def wait_ready(self):
        def answers():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(httpx.TransportError), Api(self.url, "none") as http:
                return http.get("/healthz").is_success

        eventually(answers, 120)

    def send(self, number):
        self.process.send_signal(number)

    def wait(self, seconds=90):
        code = self.process.wait(seconds)
        self.process.stdin.close()
        return code

    def stop(self, number=signal.SIGTERM):
        self.send(number)
        self.send(signal.SIGCONT)
        return self.wait()

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self, number=signal.SIGTERM):
        self.stop(number)
        self.start().wait_ready()

    @contextmanager
    def frozen(self):
        self.send(signal.SIGSTOP)
        try:
            yield
        finally:
            self.send(signal.SIGCONT)

    def sandbox_workers(self):
        """A runner's sandboxes' worker processes, by sandbox id."""
        found = {}
        for zygote in psutil.Process(self.process.pid).children():
            for child in zygote.children():
                with suppress(psutil.Error):
                    if child.cmdline() == zygote.cmdline():
                        found[os.path.basename(os.path.dirname(child.cwd()))] = child
        return found


class Fleet:
    """`policy` is each runner's RunnerPolicy, or a list of one for each. `env` goes to conductors and runners."""

    def __init__(
        self, folder, model, database_url=None, conductors=1, runners=1, policy=None, env=None, shared_worker=True
    ):
        self.folder, self.model = folder, model
        self.database_url = database_url or f"sqlite:///{folder / 'orca.db'}"
        self._clients = ExitStack()
        common = {
            "ORCA_DATABASE_URL": self.database_url,
            "ORCA_COMPONENT_TOKEN": COMPONENT_TOKEN,
            "ORCA_ENCRYPTION_KEYS": "encryption-key-for-tests",
        }
        self.conductors = [
            Component("conductor", folder / f"conductor-{index}.log", common | {"ORCA_INTERNAL_PORT": str(free_port())})
            for index in range(conductors)
        ]
        self.internal_url = f"http://127.0.0.1:{self.conductors[0].env['ORCA_INTERNAL_PORT']}"
        self.runners, self.workers = [], []
        for index, one in enumerate(policy if isinstance(policy, list) else [policy or {}] * runners):
            runner = Component("runner", folder / f"runner-{index}.log", common | model.env)
            runner.env |= {
                "RUNNER_BASE_URL": runner.url,
                "ORCA_WORKER_PORT": str(free_port()),
                "ORCA_CONDUCTOR_URL": self.internal_url,
                "ORCA_SANDBOX_DIR": str(folder / "sandboxes"),
                "ORCA_RUNNER_POLICY": json.dumps(one | {"sandboxes": {"warm": 1} | one.get("sandboxes", {})}),
            }
            self.runners.append(runner)
            if shared_worker:
                own = {"ORCA_WORKER_TOKEN": f"worker-token-{index}", "ORCA_STATE_DIR": str(folder / f"worker-{index}")}
                self.workers.append(Component("worker", folder / f"worker-{index}.log", own))
                runner.env |= {
                    "ORCA_SHARED_WORKER_URL": self.workers[-1].url,
                    "ORCA_SHARED_WORKER_TOKEN": own["ORCA_WORKER_TOKEN"],
                }
        for conductor in self.conductors:
            conductor.env |= {"ORCA_API_KEY": ADMIN_KEY, "ORCA_HASH_KEY": "hash-key-for-tests"}
            conductor.env["RUNNER_URLS"] = ",".join(runner.url for runner in self.runners)
        for component in (*self.conductors, *self.runners):
            component.env |= env or {}
        self.apis = [self.client(conductor=index) for index in range(conductors)]
        self.api = self.apis[0]

    @property
    def components(self):
        return [*self.runners, *self.workers, *self.conductors]

    def client(self, key=ADMIN_KEY, tenant=None, conductor=0):
        return self.http(self.conductors[conductor].url, key, tenant)

    def http(self, url, key=COMPONENT_TOKEN, tenant=None):
        client = Api(url, key, tenant)
        self._clients.callback(client.close)
        return client

    def runner_of(self, run):
        return next(runner for runner in self.runners if runner.hash == run.id.split("-")[1])

    def health(self, run):
        return self.http(self.runner_of(run).url).read(f"/runner/sessions/{run.session}/health")

    def worker_of(self, run):
        """The process of the worker in the run's sandbox."""
        return self.runner_of(run).sandbox_workers()[self.health(run)["sandboxId"]]

    def sandboxes(self):
        return [member["sandboxes"] for member in self.api.read("/api/topology")]

    def wait_live(self):
        for api in self.apis:
            eventually(lambda api=api: all(member["state"] != "unreachable" for member in api.read("/api/topology")))

    def logs(self):
        return "".join(component.log.read_text() for component in self.components if component.log.exists())

    def __enter__(self):
        try:
            for component in self.components:
                component.start()
            for component in self.components:
                component.wait_ready()
            self.wait_live()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._clients.close()
        for component in self.components:
            if component.process:
                component.kill()
        logs = self.logs()
        print(logs[-20_000:])
        assert "Traceback" not in logs, "a component logged a traceback"
