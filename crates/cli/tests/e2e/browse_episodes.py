"""Reads the report of live_agents.rs as a person would: browse_episodes.py PAGE MARKUP."""

import sys
from pathlib import Path

from browsing import LAPTOP, offline_page
from playwright.sync_api import Page, expect


def follow_a_point_to_where_the_episodes_part(page: Page, report: Path, markup: str) -> None:
    page.goto(report.as_uri())
    expect(page.locator(".finding")).to_contain_text("a scripted agent solved 8 of 8 tasks with lossy")
    expect(page.locator("figure")).to_contain_text("cost, as a share of that without a proxy")
    page.locator("figure a:visible", has_text="lossy").first.focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    cases = page.locator("dialog")
    cases.get_by_text("exercised 1").click()
    cases.get_by_text("build-log-0").click()
    expect(cases).to_contain_text("The episodes part in step 3. The proxy had changed the request in step 3.")
    parting = cases.locator(".parting")
    without, with_proxy = parting.locator(".sides > div").all()
    expect(without.locator(".reply")).to_contain_text("report_cause")
    expect(with_proxy.locator(".reply")).to_contain_text("look_again")
    expect(with_proxy.locator(".change pre").last).to_be_visible()
    expect(with_proxy.locator(".change pre").last).to_contain_text(markup)
    left, right = without.bounding_box(), with_proxy.bounding_box()
    assert left and right and left["y"] == right["y"] and left["x"] < right["x"]
    expect(cases.locator(".step").last).to_contain_text("This episode had ended.")
    assert page.locator("img").count() == 0


def main(report: Path, markup: str) -> None:
    with offline_page(LAPTOP) as page:
        follow_a_point_to_where_the_episodes_part(page, report, markup)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
