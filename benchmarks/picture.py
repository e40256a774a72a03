"""The README's picture: the top of the demo's report, through Chromium."""

import shutil
import tempfile

from playwright.sync_api import sync_playwright
from timing import HERE

import secondread

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
    page = browser.new_page(viewport={"width": 1040, "height": 420})
    page.goto(secondread.demo(folder, quiet=True).report.as_uri())
    page.screenshot(path=HERE.parent / "docs/report.png")
print("![The top of a report on generated phantoms: its verdict, scores and intervals](report.png)")
