import importlib
import json
import os
import re

import pytest
import yaml

from orca_core.resources import RunnerSpec
from orca_operator.settings import OperatorSettings
from tests.cluster.clusters import ROOT, program, run

MONITORED = {"monitoring": {"serviceMonitor": True, "alerts": True, "dashboard": True}}


@pytest.fixture(scope="module", autouse=True)
def _helm():
    if not program("helm"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install helm to test the chart")


def render(values=None, name="orca"):
    text = run(
        program("helm"),
        "template",
        name,
        ROOT / "charts/orca",
        "-n",
        "agents",
        "-f",
        "-",
        input=json.dumps(values or {}),
    )
    return [item for item in yaml.safe_load_all(text) if item]


def find(items, kind, name=""):
    [found] = [item for item in items if item["kind"] == kind and item["metadata"]["name"].endswith(name)]
    return found


def pod_of(item):
    return item["spec"] if item["kind"] == "Pod" else item.get("spec", {}).get("template", {}).get("spec")


def variables(item):
    return {one["name"]: one.get("value", one.get("valueFrom")) for one in pod_of(item)["containers"][0]["env"]}


def operator_settings(items, monkeypatch):
    for name, value in variables(find(items, "Deployment", "operator")).items():
        monkeypatch.setenv(name, value if isinstance(value, str) else "from-the-pod-or-a-secret")
    return OperatorSettings()


def test_the_chart_passes_helms_own_lint():
    assert "0 chart(s) failed" in run(
        program("helm"), "lint", "--strict", "--kube-version=1.34.0", ROOT / "charts/orca"
    )


def test_two_renders_are_equal_and_hold_no_secret_so_that_keys_survive_a_sync():
    items = render(MONITORED)
    assert items == render(MONITORED)
    assert "Secret" not in {item["kind"] for item in items}


def test_the_chart_sets_every_setting_of_the_operator_and_no_other(monkeypatch):
    items = render({"image": {"tag": 20270102, "pullSecrets": ["a", "b"]}, "networkPolicy": {"enabled": False}})
    wanted = {f"ORCA_{name.upper()}" for name in OperatorSettings.model_fields}
    assert set(variables(find(items, "Deployment", "operator"))) == wanted | {"POD_ID"}
    settings = operator_settings(items, monkeypatch)
    assert (settings.image, settings.image_pull_secrets) == ("orca-fleet:20270102", ["a", "b"])
    assert not settings.network_policies
    assert "NetworkPolicy" not in {item["kind"] for item in items}


@pytest.mark.parametrize(
    "env",
    [
        {"A": 5000000, "B": {"valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}, "C": "x: {y}\n"},
        [
            {"name": "A", "value": 5000000},
            {"name": "B", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
            {"name": "C", "value": "x: {y}\n"},
        ],
    ],
    ids=["map", "list"],
)
def test_variables_may_be_a_map_or_a_list(env):
    items = render({"runner": {"env": env, "replicas": 3}, "conductor": {"env": env}})
    spec = RunnerSpec.model_validate(find(items, "Runner")["spec"])
    wanted = {"A": "5000000", "B": {"secretKeyRef": {"name": "s", "key": "k"}}, "C": "x: {y}\n"}
    assert ({one.name: one.value or one.value_from for one in spec.env}, spec.replicas) == (wanted, 3)
    assert variables(find(items, "Deployment", "conductor")).items() >= wanted.items()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"conductor": {"replica": 3}}, "replica"),
        ({"logLevel": "loud"}, "logLevel"),
        ({"sandbox": {"shellRequests": {"memory": "1Gi"}}}, "memory"),
        ({"ingress": {"enabled": True}}, "ingress.host is needed"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, message):
    with pytest.raises(AssertionError, match=message):
        render(values)


def test_an_external_database_replaces_the_bundled_one(monkeypatch):
    items = render({"database": {"urlSecret": {"name": "mine", "key": "uri"}}})
    source = {"secretKeyRef": {"name": "mine", "key": "uri"}}
    assert "StatefulSet" not in {item["kind"] for item in items}
    assert variables(find(items, "Deployment", "conductor"))["ORCA_DATABASE_URL"] == source
    assert {"name": "ORCA_DATABASE_URL", "valueFrom": source} in operator_settings(items, monkeypatch).runner_env


def test_scheduling_options_reach_every_pod():
    options = {"nodeSelector": {"a": "b"}, "tolerations": [{"key": "c"}], "priorityClassName": "d"}
    pods = [
        pod for item in render(dict.fromkeys(("conductor", "operator", "postgres"), options)) if (pod := pod_of(item))
    ]
    assert len(pods) == 6
    assert all(pod.items() >= options.items() for pod in pods)


def test_an_ingress_leads_to_the_public_port_only():
    items = render({"ingress": {"enabled": True, "host": "agents.example.com", "tlsSecret": "tls"}})
    [rule] = find(items, "Ingress")["spec"]["rules"]
    service = find(items, "Service", rule["http"]["paths"][0]["backend"]["service"]["name"])
    assert [port["port"] for port in service["spec"]["ports"]] == [8080]


def test_with_no_monitoring_peers_only_the_public_port_is_open_to_all():
    policies = [item for item in render({"networkPolicy": {"metricsFrom": []}}) if item["kind"] == "NetworkPolicy"]
    rules = [rule for policy in policies for rule in policy["spec"].get("ingress", ())]
    assert [rule["ports"] for rule in rules if not rule.get("from")] == [[{"port": 8080}]]


@pytest.mark.parametrize("name", ["1", "123", "true", "a.b", "9" + "x" * 52, "x" * 42 + "-" + "x" * 10])
def test_any_release_name_gives_valid_names(name):
    for item in render(MONITORED, name):
        if "Role" not in item["kind"]:
            longest = 52 if item["kind"] == "StatefulSet" else 63
            assert re.fullmatch(f"[a-z][-a-z0-9]{{0,{longest - 1}}}", item["metadata"]["name"])
        assert item["metadata"]["labels"]["app.kubernetes.io/instance"] == name


def test_alerts_and_the_dashboard_use_only_metrics_and_labels_that_exist():
    suffixes = {"counter": ["_total"], "gauge": [""], "histogram": ["_bucket", "_count", "_sum"]}
    labels_of = {}
    for component in ("conductor", "runner", "operator"):
        for name, metric in vars(importlib.import_module(f"orca_{component}.metrics")).items():
            if name.isupper() and hasattr(metric, "describe"):
                [family] = metric.describe()
                labels_of |= {family.name + end: {*metric._labelnames, "le"} for end in suffixes[family.type]}

    items = render(MONITORED)
    [dashboard] = map(json.loads, find(items, "ConfigMap")["data"].values())
    queries = [rule["expr"] for rule in find(items, "PrometheusRule")["spec"]["groups"][0]["rules"]]
    queries += [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert len(queries) > 20
    for query in queries:
        used = re.findall(r'(orca_\w+)\{namespace="agents"([^}]*)\}', query)
        assert len(used) == query.count("orca_") > 0, query
        grouped = set(re.findall(r"\w+", "".join(re.findall(r"by \(([^)]*)\)", query))))
        for metric, matchers in used:
            assert grouped | set(re.findall(r",(\w+)", matchers)) <= labels_of[metric], query
