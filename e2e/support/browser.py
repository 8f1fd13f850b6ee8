"""The system's Chromium, driven by Playwright. The `browser` fixture of the root conftest.py gives it to tests."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome")
# Without these Chromium calls home as it starts.
_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def find_chromium():
    if path := next(filter(None, map(shutil.which, _NAMES)), None):
        return path
    message = "the browser tests need chromium on PATH"
    return pytest.fail(message) if os.environ.get("CI") else pytest.skip(message)


@asynccontextmanager
async def open_browser(path):
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=_FLAGS)
        try:
            yield browser
        finally:
            await browser.close()
