"""The pages in Chromium, wide and narrow, worked with the keyboard alone."""

import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from monai_hrnet.fusion.fuser import Fuser
from monai_hrnet.io.ownership import Ledger
from monai_hrnet.io.write import write_json
from monai_hrnet.study.summary import Entry, write_study

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def opened(browser, path):
    """The page, once it is known to need nothing else and to fit."""
    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}
    assert not errors
    return page


def test_the_report_has_a_mosaic_with_a_slider_a_flicker_and_outlines(browser, result, tmp_path):
    noted = replace(result, quality=result.quality.with_notes(["<b>x</b>" + "long" * 40]))
    page = opened(browser, noted.save(tmp_path / "o", fusion=Fuser("max")(result.fixed, result.image)) / "report.html")
    text = page.inner_text("body")
    assert text.startswith("Good: expected error 0.")
    assert all(word in text for word in ("<b>x</b>", " mm", "°", "SSIM_255", "torch"))
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 100).length") == 18 * 3 + 6 + 1
    assert page.locator(".mark").all_inner_texts()[:2] == ["L", "R"]

    opacity = "getComputedStyle(document.querySelector('.uptake')).opacity"
    for key in ("Tab", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    assert page.evaluate(opacity) == "0.8"
    page.keyboard.press("f")
    for wanted in "01":
        page.wait_for_function(f"{opacity} === '{wanted}'")
    for key in ("Tab", "Space", "o"):
        page.keyboard.press(key)
    assert page.get_attribute("#flicker", "aria-pressed") == "false"
    assert not page.locator(".lines").first.is_visible()


def test_an_index_of_200_sorts_and_filters(browser, result, saved, tmp_path):
    entries = [Entry("lost", "lost", "", "", problem="No such file.", public_problem="No such file.")]
    for n in range(1, 200):
        (folder := tmp_path / f"sub-{n}").mkdir()
        for name in ("result.json", "thumbnail.jpg"):
            shutil.copy(saved / name, folder)
        quality = replace(result.quality, expected_error=n * 37 % 199 / 10, reasons=["Too far off."] * (n % 20 == 0))
        write_json(folder / "quality.json", quality.to_json())
        entries.append(Entry(folder.name, folder.name, "", "", folder.name))
    write_study(entries, Ledger(tmp_path))
    page = opened(browser, tmp_path / "index.html")

    def column(number):
        return [
            text.strip() for text in page.locator(f"tbody tr:not([hidden]) td:nth-child({number})").all_inner_texts()
        ]

    assert column(2)[:11] == ["failed", *["suspect"] * 9, "good"]
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 100).length") == 199
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert column(1)[:4] == ["lost", "sub-1", "sub-2", "sub-3"]
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert [text.split()[0] for text in column(3)[:3]] == ["19.8", "19.7", "19.6"]
    page.focus("#show")
    page.keyboard.type("su")
    assert (set(column(2)), page.inner_text("#count")) == ({"suspect"}, "9 of 200")
    page.focus("#find")
    page.keyboard.type("sub-12")
    assert column(1) == ["sub-120"]
