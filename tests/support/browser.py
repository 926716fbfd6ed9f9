"""A real browser, which can reach nothing but local files."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver


@contextmanager
def opened(path, width=1200):
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not browser or not driver:
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    flags = [
        "headless",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
    ]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND", f"window-size={width},900"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as page:
        page.get(path.as_uri())
        yield page


def pictures(page):
    """Returns the pictures' titles, once it is sure that each is in the page and has loaded."""
    images = page.execute_script(
        "return [...document.images].map(i => [i.alt, i.src, i.naturalWidth])"
    )
    assert all(url.startswith("data:") and width for _, url, width in images)
    return [title for title, _, _ in images]
