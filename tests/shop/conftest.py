from shutil import which

import pytest
from playwright.sync_api import sync_playwright

# Headless Chromium's own user agent is a known bot's.
SHOPPER = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
)


@pytest.fixture(scope="module")
def browser():
    if not which("chromium"):
        pytest.skip("no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=which("chromium"))


@pytest.fixture
def page(browser):
    context = browser.new_context(user_agent=SHOPPER, viewport={"width": 800, "height": 600})
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert not errors
