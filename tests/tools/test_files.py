"""The file tools over the workspace and durable storage, the storage routes, and a run's files."""

import base64
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orca_core.paths import Glob
from orca_core.profiles import Profile
from orca_runner.access import Access
from tests.support.model import call, calls, script, seen
from tests.tools.agents import agent, outputs, scoped_session

OBJECTS = "/api/storage/objects"
MIB = 2**20
both_places = pytest.mark.parametrize("home", ["/workspace", "/agents/{self}"])


def put(api, key, content, status=200):
    return api.ok("PUT", f"{OBJECTS}/{key}", status, content=content)


def keys(api, **params):
    return [entry["key"] for entry in api.read(OBJECTS, **params)["entries"]]


def names(output):
    return [one["path"].rpartition("/")[2] for one in output["files"]]


@both_places
def test_files_are_written_edited_listed_searched_and_deleted(tenant, home):
    path = f"{home}/src/main.py"

    _, _, ambiguous, absent, _, read, listed, globbed, found, _, gone = outputs(
        tenant,
        agent(tenant, "@fs"),
        call("write_file", path=path, content="\ufeffone\r\ntwo\r\nTwo two\r\n"),
        call("write_file", path=f"{home}/empty.md", content=""),
        call("edit_file", path=path, oldText="two", newText="2"),
        call("edit_file", path=path, oldText="three", newText="3"),
        call("edit_file", path=path, oldText="one\ntwo\n", newText="1\n2\n"),
        call("read_file", path=f"{home}/./other/../src/main.py"),
        call("list_files", path=home),
        call("list_files", path=f"{home}/", glob="**/*.md"),
        call("search_files", path=home, query="TWO"),
        call("delete_file", path=path),
        call("read_file", path=path),
    )

    assert "more than once" in ambiguous["error"]
    assert "not in the file" in absent["error"]
    assert read == {"content": "1\r\n2\r\nTwo two\r\n"}
    assert (names(listed), names(globbed)) == (["empty.md", "main.py"], ["empty.md"])
    assert [(one["line"], one["text"]) for one in found["matches"]] == [(3, "Two two")]
    assert "main.py" in gone["error"]


@both_places
def test_parallel_edits_of_one_file_all_land(tenant, home):
    path, numbers = f"{home}/list", range(12)
    edits = [("edit_file", {"path": path, "oldText": f"<{n}>", "newText": f"[{n}]"}) for n in numbers]
    write = call("write_file", path=path, content="".join(f"<{n}>" for n in numbers))

    *_, read = outputs(tenant, agent(tenant, "@fs"), write, calls(*edits), call("read_file", path=path))

    assert read == {"content": "".join(f"[{n}]" for n in numbers)}


@both_places
def test_a_long_file_is_read_in_parts_that_split_no_character(api, home):
    profile, text, path = agent(api, "@default"), "x" + "🐋" * 15_000, f"{home}/long"
    run = api.run(profile, script(call("write_file", path=path, content=text), call("read_file", path=path)))
    first = run.outputs[1]

    [rest] = outputs(api, profile, call("read_file", path=path, offset=first["nextOffset"]), session=run.session)

    assert first["content"] + rest["content"] == text
    assert "nextOffset" not in rest


def test_long_listings_and_searches_go_on_where_they_stopped(api):
    profile = agent(api, "@fs", "bash")
    for number in range(230):
        put(api, f"agents/{profile}/{number:03}", "needle")
    make = "mkdir .git; echo needle > .git/x; mkfifo pipe; for n in $(seq -w 0 229); do echo needle > $n; done"
    session = api.run(profile, script(call("bash", command=make))).session

    for home in ("/workspace", "/"):
        for tool, kind, query in (("list_files", "files", {}), ("search_files", "matches", {"query": "needle"})):
            found, page = [], {"nextAfter": ""}
            while "nextAfter" in page:
                [page] = outputs(api, profile, call(tool, path=home, after=page["nextAfter"], **query), session=session)
                assert len(page[kind]) <= 200
                found += [one["path"][-3:] for one in page[kind]]
            assert found == [f"{number:03}" for number in range(230)]


def test_the_policy_decides_what_an_agent_reaches(tenant):
    for key in ("shared/a.txt", "shared/keys/k.txt", "sharedx/b.txt", "agents/other/c.txt", "out/old.txt"):
        put(tenant, key, "needle")
    fs = {"read": ["/shared/**"], "write": ["/out/*.txt"], "deny": ["/shared/keys/**", "/agents/**", "**/*.pem"]}
    refused = [
        call("read_file", path="/shared/keys/k.txt"),
        call("read_file", path="/shared/../agents/other/c.txt"),
        call("read_file", path="//sharedx/b.txt"),
        call("read_file", path="../out/old.txt"),
        call("edit_file", path="/out/old.txt", oldText="needle", newText=""),
        call("copy_file", source="/out/old.txt", destination="old.txt"),
        call("copy_file", source="/shared/a.txt", destination="/shared/copy.txt"),
        call("write_file", path="/out/deep/new.txt", content=""),
        call("write_file", path="key.pem", content=""),
        call("delete_file", path="/out/old.txt"),
        call("list_files", path="/out"),
    ]
    allowed = [call("write_file", path=path, content="needle") for path in ("/out/new.txt", "/agents/{self}/own.txt")]
    looking = [call("list_files", path="/"), call("search_files", path="/", query="needle")]

    *results, listed, found = outputs(tenant, agent(tenant, "@fs", fs=fs), *refused, *allowed, *looking)

    assert ["the profile's fs." in one.get("error", "") for one in results] == [True] * len(refused) + [False] * 2
    assert names(listed) == names({"files": found["matches"]}) == ["own.txt", "a.txt"]


def test_a_public_conversation_reads_the_owners_files_and_keeps_its_own_apart(stored_fleet, tenant):
    profile, shared, own = agent(tenant, "@fs"), "/agents/{self}/faq", "/agents/{self}/notes"
    put(tenant, f"agents/{profile}/faq", "from the owner")
    first, second = (scoped_session(stored_fleet, tenant, profile, scope) for scope in ("conv_1", "conv_2"))
    looking = [
        call("read_file", path=shared),
        call("list_files", path="/"),
        call("search_files", path="/", query="mine"),
    ]

    undeleted, *_, changed, both, _ = outputs(
        tenant,
        profile,
        call("delete_file", path=shared),
        call("write_file", path=own, content="mine"),
        call("edit_file", path=shared, oldText="the owner", newText="mine"),
        *looking,
        session=first,
    )

    assert "of this conversation's own" in undeleted["error"]
    assert (changed, names(both)) == ({"content": "from mine"}, ["faq", "notes"])
    for session in (second, None):
        read, listed, found, foreign = outputs(tenant, profile, *looking, call("read_file", path=own), session=session)
        assert (read, names(listed), found) == ({"content": "from the owner"}, ["faq"], {"matches": []})
        assert "no stored file" in foreign["error"]
    assert (len(keys(tenant)), len(keys(tenant, scope="conv_1"))) == (1, 2)


def test_the_storage_routes_keep_any_bytes_for_one_tenant(stored_fleet, tenant):
    binary = bytes(range(256))
    for key, content in (("a/é b.txt", "héllo"), ("a/b/c.bin", binary), ("a_", ""), ("A%25", "x")):
        put(tenant, key, content)

    assert tenant.read(f"{OBJECTS}/a/é b.txt") == {
        "key": "a/é b.txt",
        "size": 6,
        "encoding": "text",
        "content": "héllo",
    }
    assert base64.b64decode(tenant.read(f"{OBJECTS}/a/b/c.bin")["content"]) == binary
    assert tenant.read(f"{OBJECTS}/a_")["content"] == ""
    assert keys(tenant) == ["A%", "a/b/c.bin", "a/é b.txt", "a_"]
    assert (keys(tenant, prefix="a_"), keys(tenant, prefix="/a/", limit=1, offset=1)) == (["a_"], ["a/é b.txt"])
    stored_fleet.api.ok("GET", f"{OBJECTS}/a_", 404)
    for key in ("a//b", "a/%2e%2e/b", "a%00", "", "x" * 1025):
        put(tenant, key, "x", 400)
    put(tenant, "huge", bytes(16 * MIB + 1), 413)
    assert tenant.ok("DELETE", f"{OBJECTS}/a/") == {"key": "a/", "deleted": 2}
    assert tenant.ok("DELETE", f"{OBJECTS}/a_") == {"key": "a_", "deleted": 1}
    tenant.ok("DELETE", f"{OBJECTS}/a_", 404)
    tenant.ok("DELETE", f"{OBJECTS}/", 400)
    assert keys(tenant) == ["A%"]


def test_the_quota_holds_under_parallel_writes_and_room_comes_back(tenant):
    def upload(key, **params):
        return tenant.put(f"{OBJECTS}/{key}", content=bytes(15 * MIB), params=params).status_code

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(upload, "abcde")) == [200] * 4 + [413]
    kept = keys(tenant)

    assert "storage quota of 64 MiB" in put(tenant, "more", bytes(5 * MIB), 413)["error"]
    assert [upload(key, scope="conv_1") for key in "abc"] == [200, 200, 413]
    assert upload(kept[0]) == 200
    tenant.ok("DELETE", f"{OBJECTS}/{kept[0]}")
    assert upload("more") == 200


def test_a_runs_files_arrive_in_its_workspace_and_results_can_be_stored(api):
    profile, data = agent(api, "@fs", "bash", workerMode="sandbox"), bytes(range(256)) * 40_000
    put(api, f"{profile}/in.bin", data)
    steps = [
        call("read_file", path=f"inputs/{profile}/in.bin"),
        call("bash", command=f"tail -c +2 inputs/{profile}/in.bin > out.bin"),
        call("copy_file", source="out.bin", destination="/agents/{self}/out.bin"),
    ]

    run = api.run(profile, script(*steps), files=[f"{profile}/in.bin"])

    assert f"- /workspace/inputs/{profile}/in.bin ({len(data)} bytes)" in seen(run.answer)["prompts"][0]
    assert "not UTF-8 text" in run.outputs[0]["error"]
    assert base64.b64decode(api.read(f"{OBJECTS}/agents/{profile}/out.bin")["content"]) == data[1:]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [({}, "is not stored"), ({"fs": {"deny": ["/absent"]}}, "fs.deny"), ({"tools": []}, "no tool that reads")],
)
def test_a_run_whose_files_cannot_be_given_fails_with_the_cause(api, spec, cause):
    assert cause in api.run(api.profile(workerMode="static", **spec), "go", files=["absent"]).error


def test_file_tools_do_not_follow_a_link_out_of_the_workspace_or_wait_on_a_pipe(api):
    _, *refused, script_mode = outputs(
        api,
        agent(api, "@sandbox"),
        call("bash", command="echo x > /tmp/outside; ln -s /tmp/outside link; mkfifo pipe; echo a > s; chmod 750 s"),
        call("read_file", path="link"),
        call("write_file", path="link", content=""),
        call("write_file", path="pipe", content=""),
        call("edit_file", path="s", oldText="a", newText="b"),
        call("bash", command="stat -c %a s"),
    )

    assert [one.get("error", "")[-12:] for one in refused] == ["e /workspace", "e /workspace", "regular file", ""]
    assert script_mode["output"] == "750\n"


_NAMES = st.lists(st.sampled_from(["a", "b", "ab", "me", "agents"]), min_size=1, max_size=5)
_GLOBS = st.lists(st.sampled_from(["a", "b", "*", "a*", "?", "**", "agents"]), min_size=1, max_size=4).map("/".join)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(_GLOBS, _NAMES)
def test_a_glob_agrees_with_the_regular_expression_that_it_stands_for(glob, parts):
    pieces = (
        "(/[^/]+)*" if one == "**" else "/" + one.replace("*", "[^/]*").replace("?", "[^/]") for one in glob.split("/")
    )
    path = "/" + "/".join(parts)

    assert Glob(glob).matches(path) == bool(re.fullmatch("".join(pieces), path))


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(_GLOBS, max_size=3), _NAMES, st.integers(0, 5))
def test_a_listing_walks_every_folder_that_holds_something_readable(globs, parts, depth):
    access = Access(Profile(name="me", fs={"read": globs}))
    path, folder = "/" + "/".join(parts), "/" + "/".join(parts[:depth])

    walked = any(f"{path}/".startswith(root.rstrip("/") + "/") for root in access.readable_roots(folder))

    assert walked or not access.allows("read", path)
