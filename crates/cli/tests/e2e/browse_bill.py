"""Reads the bill of browser.rs as a person would: browse_bill.py PAGE MARKUP."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright


def main(report: Path, markup: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        for width, height in [(360, 700), (1280, 720)]:
            page = browser.new_page(viewport={"width": width, "height": height}, offline=True)
            complaints: list[str] = []
            page.on("console", lambda message, found=complaints: found.append(message.text))
            page.goto(report.as_uri())
            expect(page.locator(".finding")).to_contain_text("lossy is not worth it")
            expect(page.locator("table").first.locator("tr", has_text="lossy")).to_be_in_viewport()
            expect(page.locator("tr", has_text="results of Bash").locator("meter")).to_have_count(1)
            expect(page.locator("li", has_text=markup)).to_have_count(12)
            assert page.locator("img, li b, td b").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert not complaints, complaints


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
