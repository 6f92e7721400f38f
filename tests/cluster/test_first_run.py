from tests.cluster.release import manifest, name_of
from tests.support.model import call, script, seen
from tests.support.waiting import eventually


def test_an_applied_profile_answers_from_a_sandbox_pod_that_goes_with_its_session(release, api):
    spec = {"model": "openai:mock", "tools": ["@sandbox"]}
    release.cluster.apply(manifest("AgentProfile", "researcher", "default", spec))
    release.cluster.kubectl("wait", "--for=condition=Ready", "agentprofile/researcher", "--timeout=120s")

    first = api.run("researcher", script(call("bash", command="cat /etc/hostname | tee note"), note="first"))
    pod = name_of(release.pod_of(first))
    assert pod in seen(first.answer)["results"][0]
    assert first.of("assistant")

    second = api.run("researcher", script(call("read_file", path="note"), note="second"), first.session)
    assert seen(second.answer)["prompts"] == ["first", "second"]
    assert pod in seen(second.answer)["results"][1]

    api.ok("DELETE", f"/api/sessions/{first.session}", 204)
    eventually(lambda: not release.get("pod", pod) and not release.get("sandbox", pod))


def test_the_charts_own_test_passes(release):
    assert "Succeeded" in release.helm("test", release.name)
