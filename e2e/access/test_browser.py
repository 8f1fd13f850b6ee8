"""Signing in with Chromium, which sends the real Origin, Sec-Fetch-Site and cookie."""

from aiohttp import web
from aiohttp.test_utils import RawTestServer
from playwright.async_api import expect

from e2e.support import job, task
from e2e.support.visitors import account_token, grant
from pumice.api.kinds import JOB
from pumice_dashboard.access.sessions import IDLE_SECONDS


async def test_from_a_link_to_signing_out(cluster, serve, clock, browser):
    await cluster.create(job("train", task("main", 1)))
    token, url = await account_token(cluster, "ada"), await serve(sign_in=True)
    await grant(cluster, "ada", "list delete", [JOB], "default")
    page = await (await browser.new_context()).new_page()

    async def sign_in(text):
        await expect(page.get_by_label("Token")).to_be_focused()
        await page.keyboard.insert_text(text)
        await page.keyboard.press("Enter")

    await page.goto(f"{url}/jobs?q=train")
    await sign_in("mistyped")
    await expect(page.get_by_role("alert")).to_contain_text("does not accept this token")
    await sign_in(token)
    await expect(page.get_by_role("link", name="train")).to_be_visible()
    assert (page.url, await page.evaluate("document.cookie")) == (f"{url}/jobs?q=train", "")

    # Another port of this machine gets the cookie sent along, and here it even knows the form's token.
    csrf = await page.locator("[name=csrf]").first.get_attribute("value")
    form = f'<form method="post" action="{url}/jobs/default/train/delete"><button name="csrf" value="{csrf}">Go'

    async def other_site(_):
        return web.Response(text=f'<a href="{url}/jobs">Link</a>{form}', content_type="text/html")

    async with RawTestServer(other_site) as server:
        await page.goto(str(server.make_url("/")))
        await page.get_by_role("button").click()
        await expect(page.locator("body")).to_contain_text("came from another site")
        await page.go_back()
        await page.get_by_role("link").click()
    await expect(page.get_by_role("link", name="train")).to_be_visible()
    assert await cluster.names(JOB) == ["train"]

    clock.now += IDLE_SECONDS
    await expect(page.locator("body")).to_contain_text("You are signed out", timeout=30_000)
    await page.reload()
    await sign_in(token)
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    await page.goto(f"{url}/jobs")
    assert page.url == f"{url}/sign-in?next=%2Fjobs"
