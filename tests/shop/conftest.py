from shutil import which

import pytest
from playwright.sync_api import sync_playwright

# Headless Chromium's own user agent is a known bot's.
SHOPPER = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
)


@pytest.fixture(scope="module")
def tab():
    """One for the module, since each new one starts a process."""
    if not which("chromium"):
        pytest.skip("no chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=which("chromium"), args=["--disable-gpu"])
        yield browser.new_page(user_agent=SHOPPER, viewport={"width": 800, "height": 600})
        browser.close()


@pytest.fixture
def page(tab):
    errors = []

    def note(error):
        errors.append(error)

    tab.on("pageerror", note)
    yield tab
    tab.goto("about:blank")
    tab.context.clear_cookies()
    tab.remove_listener("pageerror", note)
    assert not errors
