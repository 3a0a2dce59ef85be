"""Real Chromium, for the inbox's pages."""

import contextlib
import os
import shutil

from playwright.sync_api import expect, sync_playwright

from .home import OWNER, PASSPHRASE

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextlib.contextmanager
def chromium():
    """One browser. Starting it is slow, so share it in a module-scoped fixture."""
    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "Chromium is not installed: install it, or set CHROMIUM to its path"
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


def sign_in(page, name=OWNER, passphrase=PASSPHRASE):
    """Submits the sign-in form that the page shows."""
    page.get_by_label("Name").fill(name)
    page.get_by_label("Passphrase").fill(passphrase)
    page.get_by_role("button", name="Sign in", exact=True).click()
