"""The page, in a real browser."""

import csv
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from processes import lookahead, reported
from recordings import Form, write_bag

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="module")
def browser():
    if not (path := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("no Chromium is on PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture
def opened(browser):
    """Opens page.html. Any message on the console, or request for anything else, fails the test."""
    page, trouble, address = browser.new_page(), [], Path("page.html").resolve().as_uri()
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda request: request.url == address or trouble.append(request.url))
    yield lambda: page.goto(address) and page
    page.close()
    assert trouble == []


def scene(page):
    return page.evaluate("document.getElementById('scene').toDataURL()")


def drawn(page, name):
    return page.evaluate("name => timeline.data.filter(t => t.name == name).map(t => t.y)", name)


@pytest.mark.parametrize("task", ["swingup", "arm", "blockworld"])
def test_the_slider_and_the_button_move_the_animation(good, opened, task):
    reported(good(task)[0])
    page = opened()
    first = scene(page)
    assert page.inner_text("h1") == "No fault found."
    page.fill("#slider", "10")
    assert scene(page) != first
    page.fill("#slider", "0")
    assert scene(page) == first
    page.click("#play")
    page.locator("#now").filter(has_not_text="0.00").wait_for()
    assert scene(page) != first
    assert page.locator("#ahead .js-line").count() and page.locator("#episodes .point").count()
    assert str(Path.home()) + "/" not in page.content()


def test_bags_are_compared_and_each_can_be_shown(good, opened):
    reported(good("swingup")[0], good("arm")[0], good("blockworld")[0])
    page, scenes = opened(), set()
    assert page.locator("#figures tr").first.inner_text().split() == [
        "swingup",
        "arm",
        "blockworld",
    ]
    for name in ("swingup", "blockworld", "arm"):
        page.select_option("#bag", name)
        scenes.add(scene(page))
    page.select_option("#joint", "lbr_iiwa_joint_2")
    assert len(scenes) == 3 and "Command for lbr_iiwa_joint_2" in page.text_content("#timeline")
    assert [1.5, 1.5] in drawn(page, "limit") and len(drawn(page, "plans")[0]) > 1000


def test_a_spike_of_one_sample_is_still_drawn(opened):
    def spike(found):
        [m for _, topic, m in found if topic == "/joint_states"][12_345].position[1] = 77
        return found

    reported(write_bag("b", Form(every=1), spike))
    (slide,) = drawn(opened(), "slide")
    assert max(slide) == 77 and len(slide) <= 4000


def test_names_from_a_bag_stay_text(opened):
    names = ["</script><img src=x onerror=alert(1)>", '=1+1,"x"\n', "__proto__", "<b>%{x}\x1b[2J"]
    bag = write_bag("=SUM(1)<i>", Form(state_topics=[("/s", ["hinge", *names])], span=(0, 1)))
    printed = lookahead("report", bag, "--out", "page.html", "--csv", "t.csv").stdout
    page = opened()
    assert "\x1b" not in printed and page.inner_text(".label") == bag.name
    assert page.locator("#joint option").all_text_contents() == sorted(["hinge", *names])
    for k in range(len(names) + 1):
        page.select_option("#joint", index=k)
    page.select_option("#joint", index=1)
    assert f"Velocity of {names[3]}" in page.text_content("#timeline")
    assert not page.locator("img, i").count()
    with open("t.csv", newline="") as file:
        header, first, *_ = csv.reader(file)
    assert {f"position.{name}" for name in names} < set(header) and first[0] == f"'{bag.name}"
