"""What a person does on a page, and where they look."""

from playwright.async_api import expect

SECTIONS = ("/", "/jobs", "/queues", "/nodes", "/topology", "/podgroups", "/pods", "/evictions", "/system")


async def follow(page, name):
    await page.locator("main").get_by_role("link", name=name, exact=True).first.click()


async def press(page, name):
    await page.get_by_role("button", name=name, exact=True).click()


async def confirm(page, action):
    await follow(page, action)
    async with page.expect_navigation():
        await press(page, action)


async def shows(place, *texts):
    """Waits for each, so a live update may bring it."""
    for text in texts:
        await expect(place).to_contain_text(text)


def row(page, name):
    return page.locator("tbody tr").filter(has=page.get_by_role("link", name=name, exact=True)).first


def names(page):
    return page.locator("tbody th a")


def buttons(page):
    return page.locator(".heading .button")
