from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orca_core.codec import LineSplitter, dumps, line, loads, unbreakable
from orca_core.errors import Invalid, TooLarge
from tests.core.properties import seeded

LIMIT = 20
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def cut(data, places):
    return [data[start:end] for start, end in pairwise([0, *sorted(places), len(data)])]


@seeded()
@given(st.lists(st.binary(max_size=LIMIT).filter(lambda one: b"\n" not in one)), st.lists(st.integers(0, 200)))
def test_lines_within_the_limit_come_out_the_same_however_the_stream_is_cut(lines, places):
    splitter, stream = LineSplitter(LIMIT), b"".join(one + b"\n" for one in lines) + b"unfinished"

    assert [one for chunk in cut(stream, places) for one in splitter.feed(chunk)] == lines


@seeded()
@given(st.lists(st.integers(0, LIMIT + 1)))
def test_a_line_that_never_ends_is_refused_once_it_is_over_the_limit(places):
    splitter = LineSplitter(LIMIT)

    with pytest.raises(TooLarge):
        [splitter.feed(chunk) for chunk in cut(b"x" * (LIMIT + 1), places)]


@seeded()
@given(VALUES)
def test_any_value_is_one_line_and_reads_back_the_same(value):
    assert [loads(one) for one in LineSplitter().feed(line(value))] == [value]


@seeded()
@given(st.text(st.sampled_from("a\\é\n\r\x0b\x0c\x1c\x85\u2028\u2029")))
def test_an_event_is_one_line_even_to_a_client_that_splits_at_every_kind_of_break(text):
    assert [loads(one.encode()) for one in unbreakable(dumps(text)).decode().splitlines()] == [text]


@pytest.mark.parametrize("text", [b"[" * 201 + b"1" + b"]" * 201, b'{"a":1,"a":2}', b"NaN", b'"\xff"'])
def test_json_that_is_too_deep_or_ambiguous_is_refused(text):
    with pytest.raises(Invalid, match="malformed JSON"):
        loads(text)
