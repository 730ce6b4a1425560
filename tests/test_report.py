"""The report in a real browser."""

import json
import re
import shutil

import pytest
import synthetic
from helpers import rows, summary
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.slow
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def browse(tmp_path):
    """Open a copy of a report, away from its folder. It may raise no error or dialog, and make no request."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "These tests need Chromium on the PATH."
    problems = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=QUIET).new_page()
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda what: problems.append(what))
        page.on("request", lambda request: request.url.endswith("alone.html") or problems.append(request.url))

        def visit(text):
            (tmp_path / "alone.html").write_text(text, "utf-8")
            page.goto((tmp_path / "alone.html").as_uri())
            return page

        yield visit
    assert not problems


def test_a_reader_finds_filters_and_flips(browse, finished):
    page, stated = browse((finished / "report.html").read_text("utf-8")), summary(finished)
    assert f"in {stated['success_rate']['hits']} of 12 cases" in page.inner_text("#finding")
    own = stated["victims"]["libraw"]["success_rate"]
    assert f"{own['rate']:.1%} [{100 * own['low']:.1f}, {100 * own['high']:.1f}]" in page.inner_text("#matrix td.own")
    assert page.inner_text("#count") == "1–8 of 12"
    page.click("#next")
    assert page.locator("article").count() == 4
    page.select_option("#victim", "opencv")
    assert page.locator("article h3", has_text="victim opencv").count() == page.locator("article").count() == 3
    page.select_option("#victim", "")
    page.select_option("#outcome", "targeted success")
    assert page.inner_text("#count").endswith(f"of {stated['targeted_success_rate']['hits']}")

    def first_card():
        return page.locator("article img").first.get_attribute("src"), page.locator("article .views").first.inner_text()

    attacked = first_card()
    page.locator("article").first.click()
    clean = first_card()
    assert clean[0] != attacked[0] and len(set(re.findall(r"class \d", clean[1]))) == 1
    assert len(set(re.findall(r"class \d", attacked[1]))) == 2
    page.locator("article").first.click()
    assert first_card() == attacked
    page.check("#clean")
    assert first_card() == clean
    assert page.evaluate("[...document.images].every(image => image.naturalWidth === 160)")


def test_names_stay_text(browse, run, tmp_path):
    names = ["<img src=x onerror=alert(1)>.png", "<!--<script>.png", "a_b & 100%.png", "{{7}}.png"]
    root = synthetic.save_photos(tmp_path / "photos", 4, names=names)
    (root / "labels.csv").write_text((root / "labels.csv").read_text().replace('.png",0', '.png",2'))
    cameras = ['</script><script>alert("x")</script>', "  __proto__"]
    isps = json.dumps({name: {"type": "demosaic"} for name in cameras})
    out = run(f"--data.root={root}", "--data.limit=4", f"--isps={isps}", "--name=<b>run")
    page = browse((out / "report.html").read_text("utf-8"))
    assert page.inner_text("h1") == "camprobe: <b>run" and cameras[0] in page.inner_text("#matrix")
    assert page.inner_text("#left-out").startswith("1 of 4") and names[0] in page.text_content("#left-out-images")
    for camera in cameras:
        page.select_option("#victim", camera)
        assert all(row["image"] in page.inner_text("#cases") for row in rows(out))


def test_a_thousand_images_make_a_small_page(browse, run, tmp_path):
    root = synthetic.save_photos(tmp_path / "photos", 1000)
    (tmp_path / "idle.py").write_text("def attack(problem): return problem.start('uniform')")
    many = f"--data.root={root}", "--data.limit=1000", "--data.batch_size=16"
    out = run(*many, "--isps={a: {type: demosaic}}", f"--attack.method={tmp_path}/idle.py:attack")
    assert summary(out)["images"]["attacked"] > 990 and (out / "report.html").stat().st_size < 3e6
    page = browse((out / "report.html").read_text("utf-8"))
    assert page.inner_text("#count") == f"1–8 of {summary(out)['images']['attacked']}"
    assert page.evaluate("document.querySelectorAll('*').length") < 500
