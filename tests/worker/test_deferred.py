import json
import subprocess
import sys

import pytest

DEFERRING = "import orca_worker.runtimes.general"


def printed(*lines):
    done = subprocess.run([sys.executable, "-c", "\n".join(lines)], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_worker_that_is_ready_for_every_dialect_has_loaded_neither_sdk_whole():
    loaded = printed(
        "import asyncio, json, sys",
        "from orca_worker import runtimes",
        "asyncio.run(runtimes.preload(runtimes.DIALECT_MODULES))",
        "print(json.dumps(list(sys.modules)))",
    )

    assert {"anthropic._client", "openai._client"} <= set(loaded)
    assert not {"anthropic.types.model_info", "anthropic.lib.bedrock", "openai.types.batch"} & set(loaded)
    assert [name for name in loaded if name.startswith("anthropic.types.")] == []


@pytest.mark.parametrize(
    ("package", "floor"), [("anthropic", 50), ("anthropic.lib.streaming", 10), ("openai.types", 50)]
)
def test_a_deferred_package_has_the_same_names_as_one_that_loads_in_the_usual_way(package, floor):
    start = f"import json, {package} as package"
    names = printed(
        start,
        "public = {name: value for name, value in vars(package).items() if name[0] != '_'}",
        "print(json.dumps({name: value.__name__ for name, value in public.items() if isinstance(value, type)}))",
    )

    asked = f"{{name: getattr(package, name).__name__ for name in {list(names)}}}"
    assert len(names) > floor
    assert printed(DEFERRING, start, "assert not hasattr(package, '__no__')", f"print(json.dumps({asked}))") == names
