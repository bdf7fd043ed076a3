import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from monai_hrnet.fusion.fuser import Fuser

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_report_is_self_contained_and_fits_wide_and_narrow(result, tmp_path):
    named = replace(result, moving=replace(result.moving, name="<b>x</b>" + "long" * 40))
    report = named.save(tmp_path / "o", fusion=Fuser("max")(result.fixed, result.image)) / "report.html"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(report.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 100).length") == 7
        text = page.inner_text("body")
        assert text.startswith("Good: expected error 0.")
        assert all(word in text for word in ("<b>x</b>", " mm", "°", "SSIM_255", "torch"))
        assert page.locator(".mark").all_inner_texts()[:2] == ["L", "R"]
        assert {url for url in requests if not url.startswith("data:")} == {report.as_uri()}
