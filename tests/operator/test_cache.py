import random

import pytest

from orca_core.kube import POD
from orca_operator.cache import Cache, key


def item(name, version):
    return {"metadata": {"name": name, "namespace": "n", "resourceVersion": str(version)}}


def versions(items):
    return {one["metadata"]["name"]: int(one["metadata"]["resourceVersion"]) for one in items}


@pytest.mark.parametrize("seed", range(20))
def test_late_events_late_lists_and_own_writes_never_move_a_cache_backwards(seed):
    chance, cache, truth, history = random.Random(seed), Cache(POD, "n"), {}, []
    events, lists, newest = [], [], {}

    def only_forwards(_before, after):
        if after:
            assert versions([after])[key(after)[1]] > newest.get(key(after), 0)
            newest[key(after)] = versions([after])[key(after)[1]]

    cache.listeners.append(only_forwards)
    for version in range(1, 300):
        name = chance.choice("abcd")
        deleted = name in truth and chance.random() < 0.3
        truth[name] = changed = item(name, version)
        if deleted:
            del truth[name]
        elif chance.random() < 0.3:
            history.append(changed)
        events.append((changed, deleted))
        if chance.random() < 0.1:
            lists.append((list(truth.values()), version))
        while events and chance.random() < 0.5:
            cache.hear(*events.pop(0))
        if history and chance.random() < 0.5:
            cache.put(history.pop(0))
        if lists and chance.random() < 0.3:
            cache.replace(*lists.pop(0))
    for event in events:
        cache.hear(*event)
    assert versions(cache) == versions(truth.values())


def test_lists_correct_a_watch_that_has_stalled_and_show_that_it_has():
    cache = Cache(POD, "n")
    cache.replace([item("a", 1), item("b", 2)], 2)
    cache.replace([item("a", 1)], 3)
    cache.replace([item("a", 4)], 4)
    assert (versions(cache), cache.missed_lists) == ({"a": 4}, 2)
    cache.hear(item("b", 2), deleted=False)
    assert (versions(cache), cache.missed_lists) == ({"a": 4}, 0)
