import re

import pytest

from pumice.api.kinds import POD
from pumice_dashboard.sight import Problem
from pumice_sandbox.builders import pod
from tests.dashboard.support import Reader, Site, filled_cache, stored
from tests.scheduler.network import switches
from tests.scheduler.nvidia import rig


class Teammate(Reader):
    """May list the cluster's kinds, but pods only in one namespace."""

    async def may(self, verb, kind, namespace=""):
        return verb == "list" and (kind is not POD or namespace in self._own)


async def site(*spines, more=()):
    pods = [pod(f"{name}-0", f"{name}-job", namespace=name, gpu=3, nodeName="r0-n0") for name in ("ours", "theirs")]
    return Site(await filled_cache(*map(stored, [*switches.cluster(*spines), *pods, *more])))


@pytest.mark.parametrize("path", ["/topology", "/topology?at=r0"])
async def test_a_viewer_sees_only_their_own_jobs_and_not_what_is_free(path):
    pages = await site([2])
    whole, part = [await pages.text(path, viewer) for viewer in (Reader(), Teammate("ours"))]
    assert ["theirs-job" in whole, "10 of 16 GPU free" in whole] == [True, True]
    assert ["ours-job" in part, "theirs" in part, "GPU free" in part] == [True, False, False]
    assert set(re.findall(r"use-\w+", part)) <= {"use-none"}


async def test_a_nodes_cards_show_only_the_pods_and_the_use_that_a_viewer_may_know():
    held = {rig.IDS: "card-a,NVIDIA,321,0:"}
    pods = [pod(f"{name}-1", namespace=name, nodeName="shared", annotations=held) for name in ("ours", "theirs")]
    pages = await site([1], more=[rig.vgpu_node("shared", rig.card("card-a")), *pods])
    pair = [await pages.text("/nodes/shared", viewer) for viewer in (Reader(), Teammate("ours"))]
    whole, part = (text.partition('id="cards"')[2].partition('id="pods"')[0] for text in pair)
    assert ["<b>642</b>" in whole, "theirs-1" in whole] == [True, True]
    assert ["ours-1" in part, "theirs" in part, "642" in part, "321" in part] == [True, False, False, False]


async def test_it_takes_the_right_to_list_hypernodes_and_a_name_that_exists():
    pages = await site([1])
    with pytest.raises(Problem, match="may not list hypernodes"):
        await pages.text("/topology", Reader("ours"))
    with pytest.raises(Problem, match="no HyperNode r9"):
        await pages.text("/topology?at=r9", Reader())


async def test_a_large_tree_opens_only_as_many_levels_as_fit_a_page():
    pages = await site(*[[1] * 40] * 4)
    rows = [(await pages.text(path, Reader())).count("<tr data-key") for path in ("/topology", "/topology?at=s1")]
    assert rows == [1 + 4, 1 + 40]


async def test_users_text_stays_text():
    pages = await site([1], more=[switches.hyper_node("x", 1, patterns=["<b>("], tier_name="<script>")])
    text = await pages.text("/topology", Reader())
    assert ["<script>" in text, "<b>(" in text, "&lt;script&gt;" in text, "BadPattern" in text] == [0, 0, 1, 1]
