"""Reads the site of browser.rs as a person would: browse_site.py SITE."""

import sys
from pathlib import Path

from browsing import LAPTOP, PHONE, fits_the_screen, offline_page, overlapping_texts
from playwright.sync_api import Locator, Page, expect


def first_cells(table: Locator) -> list[str]:
    return table.locator("tbody tr:visible td:first-child > a").all_inner_texts()


def the_first_page_gives_the_answer(page: Page, site: Path) -> None:
    page.goto((site / "index.html").as_uri())
    expect(page.locator(".finding")).to_contain_text("Thrifty saves 12% on support")
    expect(page.locator(".finding")).to_be_in_viewport(ratio=1)
    expect(page.locator("figure svg:visible")).to_be_in_viewport()
    ours = page.locator("table").first.locator("tr", has_text="Reference (ours)")
    expect(ours).to_contain_text("-4.5%")
    expect(ours).to_contain_text("degraded")
    expect(page.locator("table").nth(1).locator("tr", has_text="Chats")).to_contain_text("-13.0% to -11.0%")
    assert page.locator("li b").count() == 0
    assert fits_the_screen(page) and overlapping_texts(page) == []


def a_claim_stands_near_the_top(page: Page, site: Path) -> None:
    claims = [
        ("index.html", "measured over its levels: agents' bills change by -30.0% to -1.0%"),
        ("compressors/thrifty.html", "agents' bills change by -30.0% to -1.0%"),
        ("lookups/report.html", "claims to save"),
    ]
    for name, words in claims:
        page.goto((site / name).as_uri())
        place = page.get_by_text(words).first.bounding_box()
        assert place and place["y"] < 1.5 * page.evaluate("innerHeight"), (name, place)


def a_point_marks_its_row_under_explained_columns(page: Page, site: Path) -> None:
    page.goto((site / "lookups/report.html").as_uri())
    # Several levels share this point, so only its label can tell which is meant.
    row = page.locator("tr", has_text="reference:medium").first.get_attribute("data-row")
    page.locator(f"figure a[data-row='{row}'] rect:visible").click()
    marked = page.locator("tr.marked")
    expect(marked).to_contain_text("reference:medium")
    expect(marked.locator("a")).to_be_focused()
    expect(marked.locator("td").last).to_be_in_viewport()
    colours = page.evaluate(
        "[...document.querySelectorAll('.paired tbody tr')].map(e => getComputedStyle(e).backgroundColor)"
    )
    assert colours.count(marked.evaluate("e => getComputedStyle(e).backgroundColor")) == 1
    for heading in page.locator(".paired").first.locator("th:visible").all():
        expect(heading.locator("small")).to_be_in_viewport()


def a_run_shows_its_whole_curve_and_its_verdicts(page: Page, site: Path) -> None:
    page.goto((site / "lookups/report.html").as_uri())
    assert page.evaluate("[...document.querySelectorAll('figure')].every(e => e.scrollWidth <= e.clientWidth + 1)")
    page.locator("figure a:visible", has_text="truncate:keep-10").first.focus()
    page.keyboard.press("Enter")
    expect(page.locator("tr.marked td").first).to_have_text("truncate:keep-10 control")
    expect(page.locator("tr.marked td").last).to_have_text("degraded")
    verdict = page.locator("tr.marked td").last.bounding_box()
    assert verdict and verdict["x"] + verdict["width"] <= page.evaluate("innerWidth")


def a_broken_case_has_its_text(page: Page, site: Path) -> None:
    page.goto((site / "index.html").as_uri())
    page.get_by_role("link", name="degraded").first.click()
    expect(page.locator("tr.marked a")).to_be_focused()
    page.keyboard.press("Enter")
    cases = page.locator("dialog")
    cases.get_by_role("link", name="broke").click()
    cases.locator("td a").first.click()
    without, with_proxy = cases.locator(".sides").first.locator("pre").all_inner_texts()
    assert with_proxy == "It is none." and f"Expected: {without}" in cases.inner_text()
    original, arrived = cases.locator(".sides").last.locator("> div").all_inner_texts()
    assert "What is the" in original and "What is the" in arrived and len(arrived) < len(original)
    page.keyboard.press("Escape")
    expect(page.locator("tr.marked")).to_contain_text("reference:lossless")


def a_sorted_and_filtered_view_has_an_address(page: Page, site: Path) -> None:
    page.goto((site / "index.html").as_uri())
    table = page.locator("table").first
    assert first_cells(table) == ["Thrifty", "Reference (ours)", "Wasteful", "Absent"]
    table.get_by_role("button", name="change in the bill").focus()
    for direction in ["ascending", "descending"]:
        page.keyboard.press("Enter")
        expect(table.locator("th").nth(1)).to_have_attribute("aria-sort", direction)
    assert first_cells(table) == ["Wasteful", "Reference (ours)", "Thrifty", "Absent"]
    page.get_by_role("searchbox").first.press_sequentially("not TESTED ful")
    assert first_cells(table) == ["Wasteful"]
    page.get_by_role("searchbox").first.fill("support")
    address = page.evaluate("location.href")
    page.goto("about:blank")
    page.goto(address)
    assert first_cells(table) == ["Reference (ours)", "Thrifty"]
    expect(page.get_by_role("searchbox").first).to_have_value("support")
    expect(table).to_be_in_viewport()


def every_label_of_a_crowded_curve_can_be_read(page: Page, site: Path) -> None:
    page.goto((site / "lookups/report.html").as_uri())
    rows = page.locator(".paired").first.locator("tbody tr").filter(has_not_text="not-exercised")
    names = rows.locator("a").all_inner_texts()
    texts = page.locator("figure svg:visible").first.locator("text").all_text_contents()
    labels = [text.strip().split(" (")[0] for text in texts]
    assert len(names) >= 20 and overlapping_texts(page) == []
    for name in names:
        assert any(label == name or ("…" in label and name.startswith(label.split("…")[0])) for label in labels), name


def main(site: Path) -> None:
    walks = [
        the_first_page_gives_the_answer,
        a_claim_stands_near_the_top,
        a_point_marks_its_row_under_explained_columns,
        a_run_shows_its_whole_curve_and_its_verdicts,
        a_broken_case_has_its_text,
        a_sorted_and_filtered_view_has_an_address,
        every_label_of_a_crowded_curve_can_be_read,
    ]
    with offline_page(LAPTOP) as page:
        for walk in walks:
            walk(page, site)
    with offline_page(PHONE, "dark") as page:
        for walk in [
            the_first_page_gives_the_answer,
            a_run_shows_its_whole_curve_and_its_verdicts,
            a_broken_case_has_its_text,
            a_sorted_and_filtered_view_has_an_address,
            every_label_of_a_crowded_curve_can_be_read,
        ]:
            walk(page, site)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
