"""Enforce the test cluster's NetworkPolicy objects with nftables (IPv4, bridge CNI).

A stand-in for Calico or Cilium. Rules follow pod status, so a new pod is unfiltered, and is not
yet admitted as anyone's peer, until the kubelet has reported its address (about a second).
"""

import json
import subprocess
import threading
import time
from urllib.request import urlopen

API = "http://127.0.0.1:8001"
PODS, NAMESPACES = "/api/v1/pods", "/api/v1/namespaces"
POLICIES = "/apis/networking.k8s.io/v1/networkpolicies"
OBJECTS: dict[str, dict[str, dict]] = {PODS: {}, NAMESPACES: {}, POLICIES: {}}


def items(path: str) -> list[dict]:
    return list(OBJECTS[path].values())


def selects(selector: dict, obj: dict) -> bool:
    labels = obj["metadata"].get("labels", {})

    def holds(term: dict) -> bool:
        if term["operator"] in ("In", "NotIn"):
            return (labels.get(term["key"]) in term["values"]) == (term["operator"] == "In")
        return (term["key"] in labels) == (term["operator"] == "Exists")

    exact = selector.get("matchLabels", {}).items() <= labels.items()
    return exact and all(map(holds, selector.get("matchExpressions", [])))


def peers(peer: dict, side: str, home: str, pods: list, namespaces: list) -> list[tuple]:
    """(address match, pod or None) for each thing that a policy's peer names."""
    if block := peer.get("ipBlock"):
        if ":" in block["cidr"]:
            return []
        holes = "".join(f" ip {side} != {cidr}" for cidr in block.get("except", []))
        return [(f"ip {side} {block['cidr']}{holes}", None)]
    names = {home}
    if "namespaceSelector" in peer:
        names = {n["metadata"]["name"] for n in namespaces if selects(peer["namespaceSelector"], n)}
    return [
        (f"ip {side} {pod['status']['podIP']}", pod)
        for pod in pods
        if pod["metadata"]["namespace"] in names and selects(peer.get("podSelector", {}), pod)
    ]


def ports(rule: dict, target: dict | None) -> list[str]:
    if not rule.get("ports"):
        return [""]
    containers = target["spec"]["containers"] if target else []
    named = {p.get("name"): p["containerPort"] for c in containers for p in c.get("ports", [])}
    matches = []
    for entry in rule["ports"]:
        protocol, port = entry.get("protocol", "TCP").lower(), entry.get("port")
        if port is None:
            matches.append(f"meta l4proto {protocol}")
        elif number := (named.get(port) if isinstance(port, str) else port):
            end = f"-{entry['endPort']}" if "endPort" in entry else ""
            matches.append(f"{protocol} dport {number}{end}")
    return matches


def chain(direction: str, policies: list, pods: list, namespaces: list) -> str:
    own, other, key = ("saddr", "daddr", "to") if direction == "Egress" else ("daddr", "saddr", "from")
    lines = ["ct state established,related return"]
    for pod in pods:
        home, mine = pod["metadata"]["namespace"], f"ip {own} {pod['status']['podIP']}"
        specs = [
            p["spec"]
            for p in policies
            if p["metadata"]["namespace"] == home
            and direction in p["spec"]["policyTypes"]
            and selects(p["spec"].get("podSelector", {}), pod)
        ]
        for rule in (rule for spec in specs for rule in spec.get(direction.lower(), [])):
            found = [m for peer in rule.get(key, []) for m in peers(peer, other, home, pods, namespaces)]
            for address, peer_pod in found if rule.get(key) else [("", None)]:
                target = peer_pod if direction == "Egress" else pod
                lines += [f"{mine} {address} {port} return" for port in ports(rule, target)]
        if specs:
            lines.append(f"{mine} drop")
    return f"chain {direction} {{\n" + "\n".join(lines) + "\n}\n"


def ruleset() -> str:
    pods = [p for p in items(PODS) if p["status"].get("podIP") and p["status"]["phase"] in ("Pending", "Running")]
    policies, namespaces = items(POLICIES), items(NAMESPACES)
    return (
        "table ip policies\ndelete table ip policies\ntable ip policies {\n"
        + "".join(chain(d, policies, pods, namespaces) for d in ("Egress", "Ingress"))
        + "chain between_pods {\ntype filter hook forward priority 10\njump Egress\njump Ingress\n}\n"
        + "chain to_node {\ntype filter hook input priority 10\njump Egress\n}\n}\n"
    )


def watch(path: str, changed: threading.Event) -> None:
    while True:
        try:
            with urlopen(API + path) as reply:
                listed = json.load(reply)
            OBJECTS[path] = {item["metadata"]["uid"]: item for item in listed["items"]}
            changed.set()
            with urlopen(f"{API}{path}?watch=1&resourceVersion={listed['metadata']['resourceVersion']}") as events:
                for event in map(json.loads, events):
                    if event["type"] == "DELETED":
                        del OBJECTS[path][event["object"]["metadata"]["uid"]]
                    elif event["type"] != "ERROR":
                        OBJECTS[path][event["object"]["metadata"]["uid"]] = event["object"]
                    changed.set()
        except OSError:
            time.sleep(0.5)


if __name__ == "__main__":
    changed, applied = threading.Event(), ""
    for path in OBJECTS:
        threading.Thread(target=watch, args=(path, changed), daemon=True).start()
    while changed.wait():
        changed.clear()
        if (rules := ruleset()) != applied:
            subprocess.run(["nft", "-f", "-"], input=rules, text=True, check=True)
            applied = rules
        time.sleep(0.1)
