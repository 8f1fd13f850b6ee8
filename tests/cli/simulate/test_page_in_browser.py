from pumice_cli.simulate.configurations import candidates
from pumice_cli.simulate.page import render_page
from pumice_simulator.report.figures import compare
from tests.simulator.report.histories import Story

MARKUP = '"></title></svg><img src="picture.png"><script>window.ran = 1</script>'


async def test_names_stay_text_nothing_is_loaded_and_a_phone_need_not_scroll_sideways(browser, tmp_path):
    story = Story()
    story.job(f"stuck{MARKUP}", queue=f"queue{MARKUP}").reason = f"reason{MARKUP}"
    story.evict(story.job(f"victim{MARKUP}", 0, 0, 50), 50, story.job(f"winner{MARKUP}", 50, 50))
    comparison = compare({f"first{MARKUP}": story.history, "second": story.history})
    file = tmp_path / "report.html"
    file.write_text(render_page(comparison, [f"file{MARKUP}"], candidates([], []) * 2, [f"warning{MARKUP}"]))

    page = await browser.new_page(viewport={"width": 360, "height": 700})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    await page.goto(file.as_uri())

    assert requests == [file.as_uri()]
    assert await page.locator("img, script, link, [src], [href]").count() == 0
    text = await page.inner_text("body")
    for place in ("stuck", "queue", "reason", "victim", "winner", "first", "file", "warning"):
        assert place + MARKUP in text
    assert await page.evaluate("document.documentElement.scrollWidth") == 360
    assert (await page.locator("#timeline .lanes .running").first.bounding_box())["width"] > 50
