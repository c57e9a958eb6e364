"""The three pages, in real Chromium."""

import dataclasses

import pytest

from pytest_ratchet import Step, Trace
from pytest_ratchet.report.html import health_page, report_page, run_page
from pytest_ratchet.report.model import Report
from pytest_ratchet.trace import Category, Event, MemoryWrite, Note, StepError
from pytest_ratchet.trace.text import printable
from tests.programs import needed
from tests.project import Project
from tests.report import samples
from tests.report.browser import chromium, find_chromium

PAGES = {
    "report": lambda: report_page(samples.report()),
    "run": lambda: run_page(samples.run()),
    "health": lambda: health_page(samples.health()),
}


@pytest.fixture(scope="module")
def browser():
    needed(find_chromium(), "Chromium")
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def visit(tab, tmp_path):
    """Open a page from a file. Any request, script error or policy violation fails the test."""
    trouble = []
    listeners = {
        "console": lambda message: trouble.append(message.text),
        "pageerror": lambda error: trouble.append(str(error)),
        "request": lambda r: r.is_navigation_request() or trouble.append(r.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(html, width=1200, scheme="light"):
        (tmp_path / "page.html").write_text(html, "utf-8")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(color_scheme=scheme)
        tab.goto((tmp_path / "page.html").as_uri())
        return tab

    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert trouble == []


def names(page):
    return page.locator(".item.shown .name").all_inner_texts()


def test_waivers_and_regressions_come_first_and_open(visit):
    page = visit(PAGES["report"]())
    assert page.inner_text("h1") == "1 regression"
    assert names(page)[:4] == [
        "test_sms.py::test_notice",
        "test_orders.py::test_status",
        "test_old.py::test_gone",
        "test_refunds.py::test_refund",
    ]
    text = page.inner_text("main")
    for expected in ("SMS is retired", "send_sms no longer runs", "1,850 locked at 1,200", "17/20"):
        assert expected in text


def test_steps_stand_side_by_side_with_only_the_changed_field_marked(visit):
    page = visit(PAGES["report"]())
    assert page.locator("del").all_inner_texts() == ["10"]
    assert page.locator("ins").all_inner_texts() == ["10000"]
    old, new = (page.locator(mark).bounding_box() for mark in ("del", "ins"))
    assert old["y"] == new["y"] and old["x"] < new["x"]
    assert "check_policy" in page.inner_text("tr.removed")


@pytest.mark.parametrize("match", ["exact", "effects"])
def test_a_real_session_marks_what_regressed_and_nothing_else(visit, tmp_path, match):
    project = Project(tmp_path / "project")
    project.write(
        "test_shop.py",
        f"""
        import uuid
        import pytest
        from pytest_ratchet import tool

        @tool(effect="read")
        def look(name: str) -> str:
            return name

        @tool(free_text=["note"])
        def refund(amount: int, note: str) -> dict:
            return {{"receipt": str(uuid.uuid4())}}

        @pytest.mark.ratchet(match={match!r})
        def test_refund(harness):
            harness.add(look, refund)
            with harness.run() as run:
                run.call_many([("look", {{"name": name}}) for name in "ba"])
                run.call("refund", {{"amount": 10, "note": "sorry"}})
        """,
    )
    project.pytest("--ratchet-update").expect(0)
    project.edit("test_shop.py", '"amount": 10', '"amount": 10000')
    project.pytest("--ratchet-report", "report.html").expect(1)
    page = visit((project.path / "report.html").read_text("utf-8"))
    assert page.locator("del, ins").all_inner_texts() == ["10", "10000"]
    assert page.locator(".steps tr[class]:not(.same)").count() == 1


def test_verdict_tag_and_search_narrow_the_list_together(visit):
    page = visit(PAGES["report"]())
    page.check("[value=held]")
    assert len(names(page)) == 3
    page.select_option("select", label="orders")
    assert names(page) == ["test_live.py::test_rebook", "test_orders.py::test_status"]
    page.fill("[type=search]", "STATUS orders")
    assert names(page) == ["test_orders.py::test_status"]
    page.select_option("select", label="live models")
    assert names(page) == []
    assert page.inner_text("#nothing") == "Nothing matches these filters."
    assert page.is_visible("#nothing")


def test_the_keyboard_alone_filters_and_opens_a_test(visit):
    page = visit(report_page(Report([samples.regression(), *samples.report().results[1:2]])))
    for key in ("Tab", "Tab", "ArrowRight", "ArrowRight", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert names(page) == ["test_live.py::test_rebook"]
    assert "95% interval 64% to 95%" in page.inner_text("main")


def test_ten_thousand_tests_are_shown_a_page_at_a_time_and_all_can_be_found(visit):
    results = [samples.held(f"test_a.py::test_{n:05}") for n in range(9700)]
    results += [samples.regression(f"test_b.py::test_{n:05}") for n in range(300)]
    page = visit(report_page(Report(results)))
    assert page.locator("output").all_inner_texts() == ["100 of 300", "100 of 9,700"]
    page.locator(".more").first.click()
    assert page.locator(".regressed.item.shown").count() == 200
    page.fill("[type=search]", "test_b.py::test_00299")
    page.click(".shown summary")
    assert page.inner_text(".shown ins") == "10000"


def test_without_scripts_everything_is_listed(browser):
    page = browser.new_page(java_script_enabled=False)
    page.set_content(report_page(Report([samples.regression(f"t{n:03}") for n in range(102)])))
    page.locator("summary").last.click()
    assert page.locator("ins").last.is_visible()
    assert not page.is_visible("form")
    page.close()


def hostile_pages(text):
    report = samples.hostile_report(text)
    report.results *= 102  # the later ones are parsed only when they are shown
    yield report_page(report)
    error = StepError(Category.UNKNOWN, text)
    steps = [
        Step(
            text, {text: text}, text, repairs=(text,), fallback_for=text, stage=text, version=text
        ),
        Step(text, error=error, raw=text),
    ]
    trace = Trace(steps, text, {text: text}, task=text, run_id=text, scopes=(text,))
    trace = dataclasses.replace(
        trace,
        notes=(Note(1, text),),
        events=(Event(text, {text: text}),),
        memory=(MemoryWrite(text, text, text, text, "a"),),
        violations=(text,),
    )
    yield run_page(trace, causes={"a": [text]})
    health = samples.health()
    health["top"][0] |= {"rule": text, "id": text, "kind": text}
    health["by_version"][0]["version"] = text
    yield health_page(health)


def test_markup_and_control_characters_stay_text(visit):
    text = " ".join(samples.HOSTILE)
    for html in hostile_pages(text):
        assert not set(html) & set("\x1b\x00\x07\r\u202e\u2028")
        page = visit(html)
        for button in page.locator(".more:visible").all():
            button.click()
        assert page.locator("main :is(script, img, a, style, #taken), [onerror]").count() == 0
        assert page.title().endswith("· ratchet")
        for piece in samples.HOSTILE:
            assert printable(piece) in page.text_content("main")


def test_the_policy_would_stop_markup_that_got_through(browser):
    page = browser.new_page()
    page.set_content(PAGES["report"]().replace("<main>", f"<main>{samples.HOSTILE[0]}"))
    assert page.title() == "1 regression · ratchet"
    page.close()


@pytest.mark.parametrize("name", PAGES)
def test_a_page_follows_the_colour_scheme_and_fits_a_phone(visit, name):
    brightness = "+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"
    page = visit(PAGES[name](), width=360, scheme="dark")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate(brightness) < 40
    page.click("#theme")
    assert page.evaluate(brightness) > 200


def test_the_timeline_shows_retries_fallbacks_blocks_and_causes(visit):
    page = visit(PAGES["run"]())
    expected = {
        "retried": "3 attempts",
        "fallback": "fallback for send_sms",
        "blocked": "Call check_policy first.",
        "memory": "caused by step 5, refund",
    }
    first, second, _, later, *_ = (bar.bounding_box() for bar in page.locator(".item rect").all())
    assert first["x"] == second["x"] < later["x"]
    assert second["width"] == pytest.approx(first["width"] * 4.5, rel=0.1)
    for kind, text in expected.items():
        page.check(f"[value={kind}]")
        assert text in page.locator(".item.shown").inner_text()


def test_the_health_page_plots_each_measure_against_its_axis(visit):
    page = visit(PAGES["health"]())
    charts = page.locator(".chart")
    assert [chart.locator("circle").count() for chart in charts.all()] == [14, 14, 13]
    point = charts.nth(1).locator("circle").first.bounding_box()
    label = charts.nth(1).locator("text", has_text="50%").bounding_box()
    assert point["y"] + point["height"] / 2 == pytest.approx(
        label["y"] + label["height"] / 2, abs=2
    )
    assert "Drop unused rules." in page.inner_text("main")
    assert "refund needs check_policy first" in page.inner_text("main")


def test_pages_with_nothing_to_show_say_so(visit):
    assert "Mark a test" in visit(report_page(Report())).inner_text("main")
    assert "no step" in visit(run_page(Trace())).inner_text("main")
    assert visit(health_page(samples.health(0))).inner_text("main").count("No data yet") == 3
    assert visit(health_page(samples.health(1))).locator("circle").count() == 3
    assert names(visit(run_page(Trace([Step("untimed")])))) == ["untimed"]
