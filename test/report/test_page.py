"""The page, in a real browser."""

import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from processes import lookahead, reported
from recordings import Form, write_bag

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
TOOL_DISTANCE = "Distance of the tool from its goal"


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


PLOTS = "[...document.querySelectorAll('#charts .plot')]"


def drawn(page, name, part="y"):
    traces = f"{PLOTS}.flatMap(plot => plot.data)"
    return page.evaluate(f"name => {traces}.filter(t => t.name == name).map(t => t.{part})", name)


def zoom(page):
    """The charts' range of times, which they all share."""
    (shared,) = set(map(tuple, page.evaluate(f"{PLOTS}.map(plot => plot.layout.xaxis.range)")))
    return shared


def spot(page, time):
    """At that time and near the top of the first chart, where no curve is."""
    box, (first, last) = page.locator("#charts .nsewdrag").first.bounding_box(), zoom(page)
    return box["x"] + box["width"] * (time - first) / (last - first), box["y"] + 3


def drag(page, start, end):
    page.mouse.move(*start), page.mouse.down(), page.mouse.move(*end, steps=3), page.mouse.up()


def zoom_in(page, first, last):
    page.locator("#charts .plot").first.scroll_into_view_if_needed()
    whole = zoom(page)
    drag(page, spot(page, first), spot(page, last))
    page.wait_for_function(f"() => {PLOTS}.every(p => p.layout.xaxis.range[1] < {whole[1]})")


def seconds(page):
    return float(page.inner_text("#now").removesuffix(" s"))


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
    page.locator("#now").filter(has_not_text=re.compile("^(0.00 s|step 0)$")).wait_for()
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


def test_runs_lie_over_each_other_and_the_view_outlasts_every_change(good, opened):
    other = good("swingup", "--sim", "pybullet", "--seed", 2)
    reported(good("swingup")[0], other[0])
    page = opened()
    assert page.locator(".cost").last.inner_text() == f"Cost {-other[1]['return']:.2f}"
    rows = [row.split() for row in page.locator("#differences tr").all_inner_texts()]
    assert ["simulator.engine", "gym", "pybullet"] in rows and ["simulator.seed", "0", "2"] in rows
    assert len(drawn(page, "swingup")) == len(drawn(page, other[0].name)) > 3
    page.fill("#slider", "60"), zoom_in(page, 2, 4)
    kept = zoom(page)
    page.select_option("#bag", index=1)
    assert (seconds(page), zoom(page)) == (3, kept)
    shown = scene(page)
    page.goto("about:blank"), page.go_back()
    assert (seconds(page), zoom(page), scene(page)) == (3, kept, shown)
    assert page.input_value("#bag") == other[0].name
    page.locator("#charts .plot").first.scroll_into_view_if_needed()
    page.mouse.dblclick(*spot(page, 2.2))
    page.wait_for_timeout(500)  # a single click would have taken effect by now
    assert seconds(page) == 3 and zoom(page) == (0, 10.2)


def test_a_click_anywhere_on_a_chart_goes_there_and_another_joint_keeps_the_zoom(good, opened):
    reported(good("arm")[0])
    page = opened()
    page.mouse.click(*spot(page, 4.025))
    expect(page.locator("#now")).to_have_text("4.00 s")
    page.fill("#slider", "0"), page.click("#play"), page.mouse.click(*spot(page, 9))
    expect(page.locator("#now")).to_have_text(re.compile(r"^(9|10)\."), timeout=4000)
    page.fill("#slider", "20"), zoom_in(page, 0.5, 3)
    kept = zoom(page)
    page.select_option("#joint", "lbr_iiwa_joint_3")
    assert (seconds(page), zoom(page)) == (1, kept)
    titles = page.text_content("#charts")
    assert "Command for lbr_iiwa_joint_3, in rad/s" in titles
    assert all(f"━ lbr_iiwa_joint_{k}" in titles for k in range(1, 8))


@pytest.mark.parametrize("width", [1366, 683])
def test_the_time_axis_and_the_animation_stay_in_view_and_no_ticks_overlap(good, opened, width):
    reported(good("arm")[0])
    page = opened()
    page.set_viewport_size({"width": width, "height": 768}), page.reload()
    for chart in page.locator("#charts .plot").all():
        chart.scroll_into_view_if_needed()
        for part in ("#axis", "#scene", "#slider"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        boxes = [tick.bounding_box() for tick in chart.locator(".ytick text").all()]
        tops = sorted(box["y"] for box in boxes)
        assert len(tops) > 1 and min(np.diff(tops)) > 0.9 * boxes[0]["height"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_block_world_has_steps_and_actions_in_words(good, opened):
    reported(good("blockworld")[0])
    page = opened()
    page.fill("#slider", "21")
    assert page.inner_text("#now") == "step 21" and "step" in page.text_content("#axis")
    assert "carry left" in page.text_content("#charts")
    assert drawn(page, "action", "x") == [list(range(43))]


def test_a_pole_rides_its_cart_and_the_mouse_turns_them(good, opened):
    reported(good("cartpole")[0])
    page = opened()
    _, cart, rod = np.array(page.evaluate("bag.frames.links.map(link => link.poses)"))[..., 0]
    assert list(cart) == list(rod) == pytest.approx(drawn(page, "rail")[0], abs=1e-4)
    assert page.evaluate("bag.frames.goal.at(-1)") == pytest.approx([0, -0.07, 1.6], abs=1e-3)
    first, box = scene(page), page.locator("#scene").bounding_box()
    drag(page, (box["x"] + 50, box["y"] + 50), (box["x"] + 150, box["y"] + 80))
    assert scene(page) != first


def test_an_arm_has_its_obstacles_its_tools_error_and_its_clearance(good, opened):
    bag, run = good("panda", "--steps", 50)
    (found,) = reported(bag)
    page = opened()
    assert found["success"] is run["success"] is False
    assert page.evaluate("bag.frames.obstacles.length") == 7
    assert page.evaluate("bag.frames.goal.at(-1)") == [0.64, 0.3, 0.38]
    assert page.evaluate("bag.plans.every(plan => plan.tip.length == plan.x.length)")
    (distances,), (gaps,) = (drawn(page, name) for name in (TOOL_DISTANCE, "Least clearance"))
    assert distances[-1] == pytest.approx(1000 * run["tool_position_error"], abs=0.1)
    assert len(gaps) == 50 and f"{min(gaps):.1f} mm" in page.text_content("#figures")


def test_a_verdict_shades_its_moment_and_leads_there(opened):
    def silence(found):
        return [m for m in found if not (2 < m[0] < 2.5 and m[1] == "/joint_states")]

    (((start, end),),) = [f["spans"] for f in reported(write_bag("b", Form(span=(0, 4)), silence))]
    page = opened()
    assert (start, end) == pytest.approx((2, 2.5), abs=0.03)
    assert f"from {start:.2f} s to {end:.2f} s" in page.inner_text("h1")
    bands = page.evaluate(f"{PLOTS}[0].layout.shapes.map(s => [s.name, s.x0, s.x1])")
    assert ["stale", round(start, 4), round(end, 4)] in bands
    page.click("[data-finding]")
    assert seconds(page) == pytest.approx(start, abs=0.01)


def test_a_sensor_that_dies_for_good_is_shaded_to_the_end(opened):
    def die(found):
        return [m for m in found if m[0] < 3 or m[1] != "/joint_states"]

    reported(write_bag("b", Form(span=(0, 4)), die))
    page = opened()
    shapes = page.evaluate(f"{PLOTS}[0].layout.shapes")
    (band,) = [(shape["x0"], shape["x1"]) for shape in shapes if shape.get("name") == "stale"]
    assert band == pytest.approx((3, 4), abs=0.07) and zoom(page)[1] >= band[1]


def test_a_long_run_keeps_a_spike_and_shows_only_real_samples_close_up(opened):
    def spike(found):
        [m for _, topic, m in found if topic == "/joint_states"][12_345].position[1] = 77
        return found

    reported(write_bag("b", Form(every=1), spike))
    page = opened()
    (slide,) = drawn(page, "slide")
    assert max(slide) == 77 and len(slide) <= 4000
    assert page.is_visible("#thinned") and drawn(page, "slide", "mode") == ["lines"]
    zoom_in(page, 5, 8)
    assert drawn(page, "slide", "mode") == ["markers"]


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
