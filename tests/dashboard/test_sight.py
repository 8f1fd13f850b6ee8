from pumice.api.kinds import JOB, NODE, POD_GROUP
from pumice.api.objects import Key
from pumice_dashboard.sight import Cut
from pumice_sandbox.builders import queue
from pumice_sandbox.nodes import NodeShape, node_manifest
from tests.dashboard.support import Reader, Site, filled_cache, job_and_group, stored


async def test_an_explanation_gets_only_what_the_viewer_may_read_and_is_told_of_the_rest():
    node = stored(node_manifest("n0", NodeShape()))
    cache = await filled_cache(node, *job_and_group("a", "mine"), *job_and_group("b", "theirs"))
    snapshot = Cut(((JOB, "mine"), (POD_GROUP, ""), (NODE, None))).of(cache)()
    assert list(snapshot.objects[JOB]) == [Key("mine", "a")]
    assert (len(snapshot.of(POD_GROUP)), len(snapshot.of(NODE))) == (2, 0)
    assert snapshot.gaps == {
        JOB: "you may not list jobs.batch.volcano.sh in all namespaces",
        NODE: "you may not list nodes",
    }


async def test_places_in_line_are_for_those_who_may_see_the_whole_line():
    objects = [raw for n, team in enumerate(("theirs", "mine")) for raw in job_and_group("a", team, created=n)]
    cache = await filled_cache(stored(queue("default")), *objects)
    await cache.line.refresh()
    assert "2 of 2 in line" in await Site(cache).text("/jobs", Reader())
    assert "in line" not in await Site(cache).text("/jobs", Reader("mine"))


async def test_with_very_many_namespaces_one_is_typed_and_not_chosen():
    site = Site(await filled_cache(*(job_and_group("a", f"team-{n}")[0] for n in range(101))))
    text = await site.text("/jobs?namespace=team-7", Reader())
    assert '<input name="namespace" value="team-7"' in text
    assert text.count("<tr data-key") == 1
