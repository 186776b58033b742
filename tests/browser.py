"""Chromium, with its own calls to the network turned off."""

import os
import shutil
from contextlib import contextmanager

CHROMIUM = shutil.which("chromium")
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=CHROMIUM, args=_QUIET, chromium_sandbox=os.geteuid() != 0
        )
