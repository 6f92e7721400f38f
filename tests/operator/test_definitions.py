import pytest

from orca_operator import definitions, reference
from tests.cluster.clusters import ROOT


def fields(schema, path):
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}", field
        yield from fields(field.get("items", field), f"{path}.{name}")


def test_the_generated_files_match_the_models():
    stale = [path for path, text in reference.files().items() if (ROOT / path).read_text() != text]
    assert not stale, "run `python -m orca_operator.reference`"


@pytest.mark.parametrize("definition", definitions.all_of_them(), ids=lambda one: one["spec"]["names"]["kind"])
def test_every_field_has_a_description(definition):
    found = dict(fields(definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"], ""))
    assert ".status.conditions.reason" in found
    assert not [path for path, field in found.items() if not field.get("description")]
