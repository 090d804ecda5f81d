"""Chromium, kept to local files and the test's own server."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def browser_page(server="file:"):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    def guard(route):
        """MLflow's assistant would have its server look for language models."""
        url = route.request.url
        route.continue_() if url.startswith((server, "blob:")) and "/assistant" not in url else route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        context = browser.new_context(viewport={"width": 1366, "height": 768})
        context.set_default_timeout(45_000)
        context.route("**/*", guard)
        yield context.new_page()
