from collections import Counter

import pytest

from pumice.runtime.errors import StartupError
from pumice_sandbox.builders import pod, pod_group
from pumice_scheduler.shell.portions import Portion, portion_of, replica_for

NAMES = [f"node-{index}" for index in range(600)]
ON = {"MULTI_SCHEDULER_ENABLE": "true", "SCHEDULER_NUM": "3", "SCHEDULER_POD_NAME": "volcano-scheduler-2"}


def test_the_split_is_even_and_a_new_replica_only_takes():
    before, after = ({name: replica_for(name, count) for name in NAMES} for count in (3, 4))
    assert all(160 < size < 240 for size in Counter(before.values()).values())
    assert {after[name] for name in NAMES if after[name] != before[name]} == {3}


def test_a_pod_goes_with_its_group_and_counts_on_its_node():
    portions = [Portion(ordinal, 3) for ordinal in range(3)]
    for name in NAMES[:30]:
        (owner,) = (each for each in portions if each.has_group(pod_group(name, 1)))
        assert [each for each in portions if each.has_pod(pod("p", name))] == [owner]
        bound = pod("p", name, nodeName="n")
        assert {each.ordinal for each in portions if each.has_pod(bound)} == {owner.ordinal, replica_for("n", 3)}


def test_it_is_off_unless_asked_for():
    assert portion_of(ON) == Portion(2, 3)
    assert portion_of({**ON, "MULTI_SCHEDULER_ENABLE": "false"}) is None


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("SCHEDULER_NUM", value) for value in ("0", "many", "101")),
        *(("SCHEDULER_POD_NAME", value) for value in ("", "scheduler-3", "scheduler-x7k")),
    ],
)
def test_a_faulty_variable_is_named(name, value):
    with pytest.raises(StartupError, match=name):
        portion_of({**ON, name: value})
