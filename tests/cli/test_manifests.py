import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import orca_cli
from orca_cli import documents, formats, manifests
from orca_core.errors import Invalid

EXAMPLES = Path(__file__).parents[2] / "examples"
CLEAN = """apiVersion: orcafleet.dev/v1alpha1
kind: AgentProfile
metadata:
  name: barista
spec:
  model: demo:scripted
  description: 2026-01-02
  systemPrompt: |
    Un café 😀
    s'il vous plaît
  limits:
    maxTokensPerRun: 2000000
"""
OBJECT = yaml.safe_load(CLEAN.replace("2026-01-02", "'2026-01-02'"))
BOOKKEEPING = {"uid": "1", "generation": 3, "creationTimestamp": None, "managedFields": [{"fieldsV1": {"f:spec": {}}}]}
EXPORTED = OBJECT | {"metadata": OBJECT["metadata"] | BOOKKEEPING, "status": {"conditions": []}}
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "powershell": CLEAN.encode("utf-16"),
    "empty documents": f"---\n# Source: chart\n---\n{CLEAN}...\n---\n".encode(),
    "twice": f"{CLEAN}---\n{CLEAN}".encode(),
    "null field": f"{CLEAN}  tools:\n".encode(),
    "helm number": CLEAN.replace("2000000", "2e+06").encode(),
    "merge": CLEAN.replace("  model:", "  <<: {model: openai:other}\n  model:").encode(),
    "flow": yaml.safe_dump(OBJECT, default_flow_style=True).encode(),
    "json with tabs": json.dumps(OBJECT, indent="\t").replace("2000000", "2000000.0").encode(),
    "json stream": (json.dumps(OBJECT) * 2).encode(),
    "exported list": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [EXPORTED]}).encode(),
}
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
WRONG = {
    "typo": (CLEAN.replace("model:", "modle:"), ":6: spec.modle: unknown field: did you mean 'model'?"),
    "snake case": (CLEAN.replace("systemPrompt", "system_prompt"), "did you mean 'systemPrompt'?"),
    "indentation": (CLEAN + "  maxTurns: 3\n", ":13: spec.maxTurns: unknown field: did you mean spec.limits.maxTurns?"),
    "in a list": (
        CLEAN + "  mcpServers:\n  - {name: a, ulr: x}\n",
        ":14: spec.mcpServers[0].ulr: unknown field: did you mean 'url'",
    ),
    "metadata": (CLEAN.replace("  name:", "  namspace: a\n  name:"), "did you mean 'namespace'?"),
    "value": (CLEAN + "  runtime: claud\n", "did you mean 'claude'?"),
    "kind": (
        CLEAN.replace("AgentProfile", "AgentProfle"),
        ":2: kind: unknown kind 'AgentProfle': did you mean 'AgentProfile'",
    ),
    "version": (CLEAN.replace("orcafleet", "orcaflet"), "did you mean 'orcafleet.dev/v1alpha1'?"),
    "no version": (CLEAN.replace("apiVersion", "apiversion"), "did you mean 'apiVersion'?"),
    "no name": (CLEAN.replace("name: barista", "labels: {}"), ":3: metadata.name: this field is required"),
    "boolean": (CLEAN.replace("2026-01-02", "no"), ":7: spec.description: must be text: put it in quotes"),
    "true as a number": (CLEAN.replace("2000000", "true"), "maxTokensPerRun: must be a valid integer"),
    "union": (CLEAN + "  sandbox: {idleTimeout: soon}\n", ":13: spec.sandbox.idleTimeout: must"),
    "repeated key": (CLEAN + "  model: openai:x\n", ":13: the key 'model' appears twice, first on line 6"),
    "repeated json key": ('{"kind": "a", "kind": "b"}', "the key 'kind' appears twice"),
    "two definitions": (f"{CLEAN}---\n{CLEAN}  tools: []\n", "'barista' is also defined, differently"),
    "bare bundle": (CLEAN + "  tools: [@default]\n", ":13: malformed YAML: put a value that starts with @ in quotes"),
    "tabs": (CLEAN.replace("  name", "\tname"), ":4: malformed YAML: indent with spaces"),
    "no-break space": (CLEAN.replace("apiVersion: ", "apiVersion:\xa0"), "no-break space"),
    "fence": (f"```yaml\n{CLEAN}```\n", "Markdown fence"),
    "template": (CLEAN.replace("barista", "{{ .Values.name }}"), "template"),
    "control character": (CLEAN.replace("barista", "a\0"), ":4: malformed YAML: control characters"),
    "python object": (CLEAN.replace("barista", "!!python/name:os.getcwd ''"), "unknown tag"),
    "alias bomb": (BOMB, "its aliases expand to more than"),
    "long alias": (f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 100}]", "its aliases expand to more than"),
    "own alias": ("a: &a [*a]", "its aliases expand to more than"),
    "deep": ("- " * 100_000, "nested more than 64 levels"),
    "deep json": ("[" * 100_000, "nested too deeply"),
    "huge": ("#" * (16 * 2**20 + 1), "over the limit of 16 MiB"),
    "empty": ("# nothing\n", "no AgentProfile or Runner in"),
    "not a mapping": ("hello", "a manifest is a mapping"),
}


@pytest.fixture
def load(tmp_path):
    def load(data, **options):
        (tmp_path / "agent.yaml").write_bytes(data)
        return manifests.load([tmp_path / "agent.yaml"], **options)

    return load


@pytest.mark.parametrize("form", SAVED)
def test_a_manifest_as_people_save_it_reads_like_a_clean_one(load, form):
    (found,) = load(SAVED[form]).profiles
    assert found.profile.description == "2026-01-02"
    assert found.profile.system_prompt == "Un café 😀\ns'il vous plaît\n"
    assert found.profile == load(CLEAN.encode()).profiles[0].profile


@pytest.mark.parametrize("mistake", WRONG)
def test_a_mistake_is_reported_with_its_file_and_cause(load, mistake):
    text, expected = WRONG[mistake]
    with pytest.raises(Invalid, match=r"agent\.yaml") as refusal:
        load(text.encode())
    assert expected in str(refusal.value)


def test_another_encoding_or_namespace_is_not_guessed_at(load):
    with pytest.raises(Invalid, match="save it as UTF-8"):
        load(CLEAN.encode("cp1252", "ignore"))
    with pytest.raises(Invalid, match="'a', but -n or ORCA_TENANT says 'b'"):
        load(CLEAN.replace("  name:", "  namespace: a\n  name:").encode(), tenant="b")


def test_the_problems_of_every_file_are_reported_together(tmp_path):
    for name in ("typo", "tabs"):
        (tmp_path / f"{name}.yaml").write_text(WRONG[name][0])
    with pytest.raises(Invalid, match=r"(?s)tabs\.yaml:4.*typo\.yaml:6.*absent\.yaml: No such file"):
        manifests.load([tmp_path, tmp_path / "absent.yaml"])


def test_a_folder_inside_is_read_only_when_asked_and_never_passed_over_silently(tmp_path, capsys):
    (tmp_path / "inner").mkdir()
    for path, name in (("a.yaml", "a"), ("inner/b.YML", "b"), (".#a.yaml", "c"), ("notes.txt", "d")):
        (tmp_path / path).write_text(CLEAN.replace("barista", name))
    assert [one.metadata.name for one in manifests.load([tmp_path]).profiles] == ["a"]
    assert "--recursive" in capsys.readouterr().err
    assert [one.metadata.name for one in manifests.load([tmp_path], recursive=True).profiles] == ["a", "b"]


def test_another_projects_runner_is_skipped_and_named(load, capsys):
    found = load(f"{CLEAN}---\n{{apiVersion: actions.summerwind.dev/v1alpha1, kind: Runner}}".encode())
    assert found.runners == []
    assert "agent.yaml:14: Runner '' is skipped" in capsys.readouterr().err


def test_the_examples_are_valid_and_the_demo_runs_one_of_them():
    assert "hello" in [one.metadata.name for one in manifests.load([EXAMPLES]).profiles]
    assert Path(orca_cli.__file__).with_name("hello.yaml").read_text() == (EXAMPLES / "hello.yaml").read_text()


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(st.text(max_size=8), st.text() | st.integers() | st.booleans() | st.lists(st.text()), min_size=1)
)
def test_what_is_exported_reads_back_the_same(value):
    assert documents.parse_yaml("export", formats.as_yaml(value) + "\n")[0].value == value


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.text("{}[]:-&*!|>#?%@'\"\t\n .01ae<=~", max_size=6))
def test_a_damaged_manifest_is_read_or_refused_and_never_crashes(tmp_path_factory, at, lost, inserted):
    file = tmp_path_factory.getbasetemp() / "damaged.yaml"
    file.write_text(CLEAN[:at] + inserted + CLEAN[at + lost :])
    try:
        outcome = len(manifests.load([file]).profiles) == 1
    except Invalid as refusal:
        outcome = "damaged.yaml" in str(refusal)
    assert outcome
