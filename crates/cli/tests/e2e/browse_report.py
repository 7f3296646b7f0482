"""Reads the pages of browser.rs as a person would: browse_report.py FOLDER MARKUP."""

import sys
from pathlib import Path

from browsing import PHONE, fits_the_screen, offline_page
from playwright.sync_api import Page, expect


def follow_a_point_to_a_broken_case(page: Page, folder: Path, markup: str) -> None:
    page.goto((folder / "run/report.html").as_uri())
    expect(page.locator(".finding")).to_contain_text("and degraded the answers")
    assert fits_the_screen(page)
    page.locator("figure a:visible", has_text="truncate:keep-50").first.click()
    page.locator("tr.marked a").click()
    cases = page.locator("dialog")
    expect(cases.locator("h2")).to_have_text("truncate:keep-50 on keys")
    cases.get_by_text("Page 2 of 2").click()
    expect(cases.locator("tr")).to_have_count(1 + 10)
    cases.get_by_text("broke 30").click()
    cases.get_by_text(f"{markup}7", exact=True).click()
    expect(cases.locator(".sides").first.locator("pre")).to_have_text(["It is val-7x7.", "I do not know."])
    original, arrived = cases.locator(".sides").last.locator("> div").all()
    expect(original.locator("mark")).to_have_text(["k7", "k7", "val-7x7"])
    expect(arrived.locator("mark")).to_have_text(["k7"])
    expect(arrived).to_contain_text(markup)
    assert fits_the_screen(page)
    assert page.locator("img").count() == 0
    page.keyboard.press("Escape")
    expect(cases).to_be_hidden()


def follow_the_index_to_a_row(page: Page, folder: Path) -> None:
    page.goto((folder / "site/index.html").as_uri())
    page.get_by_role("link", name="run", exact=True).click()
    page.locator("tr", has_text="truncate:keep-10").first.locator("td").last.click()
    page.get_by_text("mended 0").click()
    expect(page.locator("dialog")).to_contain_text("There is no such case.")
    page.get_by_text("all 60").click()
    page.locator("dialog td a").first.click()
    expect(page.locator("dialog")).to_contain_text("not ours to publish")


def main(folder: Path, markup: str) -> None:
    with offline_page(PHONE, "dark") as page:
        follow_a_point_to_a_broken_case(page, folder, markup)
        assert page.evaluate("getComputedStyle(document.body).color") == "rgb(255, 255, 255)"
        follow_the_index_to_a_row(page, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
