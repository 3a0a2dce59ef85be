"""Real Chromium, for the inbox's pages."""

import os
import shutil

import pytest

from .home import OWNER, PASSPHRASE

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    """Starting it is slow, so the tests of a module share one."""
    # The quick tier loads this file too, and does not install Playwright.
    from playwright.sync_api import expect, sync_playwright

    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "Chromium is not installed: install it, or set CHROMIUM to its path"
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """Fails the test on a script error, or on anything that the content security policy had to stop."""
    context, faults = browser.new_context(), []
    context.set_default_timeout(90_000)
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: faults.append(line.text) if "Content Security" in line.text else None)
    yield page
    context.close()
    assert not faults


def sign_in(page, name=OWNER, passphrase=PASSPHRASE):
    """Submits the sign-in form that the page shows."""
    page.get_by_label("Name").fill(name)
    page.get_by_label("Passphrase").fill(passphrase)
    page.get_by_role("button", name="Sign in", exact=True).click()
