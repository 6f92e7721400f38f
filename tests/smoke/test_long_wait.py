import time

import pytest

from tests.runtimes.model import MODELS, RuntimesModel
from tests.support.fleet import Fleet
from tests.support.model import call, mock_model, script, seen

# HTTP clients and SDKs give up after five or ten minutes, unless they are told otherwise.
WAIT_SECONDS = 660


@pytest.mark.smoke
@pytest.mark.timeout(2 * WAIT_SECONDS)
def test_a_long_wait_for_approval_survives_every_timeout_on_the_way(tmp_path):
    with mock_model(model=RuntimesModel()) as model, Fleet(tmp_path, model, env=model.anthropic_env) as fleet:
        api, prompt = fleet.api, script(call("bash", command="echo approved-$((1+1))"))
        runs = [
            api.submit(api.profile(runtime=runtime, model=name, workerMode=mode, approvals=["bash"]), prompt)
            for runtime, name in MODELS.items()
            for mode in ("static", "sandbox")
        ]
        approvals = [api.until(run, "approval")["approval"]["id"] for run in runs]

        time.sleep(WAIT_SECONDS)

        for run, approval in zip(runs, approvals, strict=True):
            api.ok("POST", f"/api/runs/{run.id}/approvals/{approval}", json={"approve": True})
            assert "approved-2" in seen(api.finish(run).answer)["results"][0]
            assert len(run.of("tool_call")) == 1
