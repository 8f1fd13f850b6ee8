from pumice.api.kinds import JOB
from tests.dashboard.support import Reader, Site, filled_cache
from tests.insight.test_dispatched import dispatched


async def test_a_dispatched_job_shows_its_cluster_in_place_of_pods():
    site = Site(await filled_cache(dispatched("west", "Running", metadata={"resourceVersion": "1"})))
    assert "<small>on west</small>" in await site.text("/jobs", Reader())
    page = await site.text(f"/{JOB.plural}/default/far", Reader())
    for words in ("<dt>Cluster</dt><dd>west</dd>", "2 of 2 running", "Any pods are on cluster west"):
        assert words in page
