"""Reading and searching a history in the dashboard."""

import json
import os
import re
from pathlib import Path

import pytest
from browsing import PHONE, Transcript, button, expect_no_sideways_scroll, items, latest, send
from playwright.sync_api import expect
from scripted_model import call

TYPED = "see src/__init__.py\nrm build/*.o dist/*.o\n\n[ERROR]: refused\n- old line\n+ new line\n    indented"


def imported(sandbox, transcript):
    transcript.save()
    sandbox.raw("sessions", "import")
    return transcript


def search(page, words):
    page.get_by_label("Search all history").fill(words)


def delegated(sandbox, script):
    sandbox.configure(tools=["delegate"])
    script += [[call("delegate", task="count the otters"), call("delegate", task="count the voles")], "nine", "four"]
    sandbox.raw("survey the river")


def test_a_prompt_is_shown_as_typed_here_and_in_an_export(sandbox, dashboard):
    sandbox.raw(TYPED)
    for page in [
        dashboard.open_latest(),
        dashboard.open("file://" + sandbox.raw("sessions", "export", "last").strip()),
    ]:
        expect(items(page, "user")).to_be_visible()
        assert TYPED in items(page, "user").inner_text()


@pytest.mark.skipif("RAW_SAMPLES" not in os.environ, reason="needs the samples")
def test_a_samples_pasted_diff_is_shown_as_typed(sandbox, dashboard):
    sandbox.raw("sessions", "import", str(next(Path(os.environ["RAW_SAMPLES"]).rglob("*71c9afe9*.jsonl"))))
    history = sandbox.json("show", latest(sandbox)["id"], "--limit", "1000")["items"]
    diff = next(item for item in history if item["role"] == "user" and re.search(r"^\s*\+", item["text"], re.M))
    shown = dashboard.open_latest(f"?anchor={diff['anchor']}").locator(".hit")
    expect(shown).to_be_visible()
    assert diff["text"].strip() in shown.inner_text()


def test_a_hit_opens_marked_and_in_view_with_the_conversation_around_it(sandbox, dashboard):
    imported(sandbox, Transcript(sandbox).turns(range(100)).user("An Otter, not a potter").turns(range(100, 200)))
    page = dashboard.open()
    search(page, "otters")
    page.locator("a.excerpt").click()
    expect(page.locator(".item", has_text="prompt 100")).to_be_in_viewport()
    expect(page.locator(".item", has_text="reply 99")).to_be_in_viewport()
    expect(page.locator(".item mark")).to_have_text(["Otter"])
    expect(page.locator(".item mark")).to_be_in_viewport()
    while not page.locator(".item", has_text="reply 199").count():
        page.locator(".scroller").hover()
        page.mouse.wheel(0, 100_000)
    numbers = [int(text) for text in re.findall(r"reply (\d+)", page.locator(".items").inner_text())]
    assert numbers == list(range(numbers[0], 200))


@pytest.mark.parametrize(
    "text", ["filler line\n" * 5000 + "the otter\n" + "more\n" * 999, "[this](https://a.example/otter)"]
)
def test_a_hit_is_marked_even_where_the_drawing_leaves_it_out(sandbox, dashboard, text):
    imported(sandbox, Transcript(sandbox).user("look").assistant(text))
    page = dashboard.open("/search?q=otter")
    page.locator("a.excerpt").click()
    expect(page.locator(".item mark")).to_be_in_viewport()


def test_more_matches_can_be_opened_and_back_returns_to_them(sandbox, dashboard):
    for place in ["river", "sea"]:
        transcript = Transcript(sandbox)
        for n in range(15):
            transcript.user(f"{place} otter {n}").assistant("yes")
        imported(sandbox, transcript)
    page = dashboard.open("/search?q=otter")
    for shown in (17, 30):
        page.get_by_text("13 more matches").first.click()
        expect(page.locator("a.excerpt")).to_have_count(shown)
    page.locator("a.excerpt").last.click()
    expect(page.locator(".hit")).to_be_in_viewport()
    page.go_back()
    expect(page.locator("a.excerpt").nth(29)).to_be_in_viewport()


def test_back_returns_to_later_results(sandbox, dashboard):
    for n in range(25):
        Transcript(sandbox).user(f"otter {n}").assistant("yes").save()
    sandbox.raw("sessions", "import")
    page = dashboard.open("/search?q=otter")
    button(page, "Show more").click()
    page.locator("a.excerpt").nth(19).click()
    expect(page.locator(".hit")).to_be_visible()
    page.go_back()
    expect(page.locator("a.excerpt").nth(19)).to_be_in_viewport()


def test_half_a_word_finds_its_sessions_until_enter_and_a_slip_is_guessed_at(sandbox, dashboard):
    sandbox.raw("the otter")
    sandbox.raw("the migration")
    page = dashboard.open()
    page.keyboard.press("/")
    page.keyboard.type("the mi")
    expect(page.get_by_role("heading", name="1 session")).to_be_visible()
    expect(page.locator("a.excerpt").first).to_contain_text("migration")
    page.keyboard.press("Enter")
    assert sandbox.json("search", "--scope", "all", "the mi")["total_sessions"] == 0
    expect(page.get_by_role("heading", name="0 sessions")).to_be_visible()
    search(page, "where is the ottre?")
    expect(page.get_by_text("partial match")).to_be_visible()
    expect(page.get_by_text("so “otter” was searched for")).to_be_visible()


def test_filters_narrow_a_search_and_alone_list_sessions(sandbox, dashboard):
    imported(sandbox, Transcript(sandbox).user("an imported otter").assistant("yes"))
    sandbox.raw("our own otter")
    dashboard.expects_refusals = True
    page = dashboard.open("/search?q=otter")
    expect(page.get_by_role("heading", name="2 sessions")).to_be_visible()
    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("Agent").press_sequentially("claude\n")
    expect(page.locator(".result")).to_have_text([re.compile("imported")])
    search(page, "")
    expect(page.locator(".result li")).to_have_text([re.compile("imported")])
    page.get_by_label("Since").press_sequentially("someday\n")
    expect(page.get_by_role("alert")).to_contain_text("a time is a date")


def test_usage_has_exact_totals_and_every_day_and_stays_current(sandbox, dashboard):
    for start in ["2025-06-01T12:00:00", "2025-11-20T12:00:00", "2026-03-02T12:00:00"]:
        Transcript(sandbox, start).turns([1]).save()
    sandbox.raw("sessions", "import")
    page, total = dashboard.open("/stats"), sandbox.json("usage")["total"]
    for figure in ["input_tokens", "cached_tokens", "output_tokens"]:
        expect(page.locator("main")).to_contain_text(f"{total[figure]:,}")
    expect(page.locator(".totals")).to_contain_text(f"${total['cost_usd']:.2f}")
    expect(page.locator(".columns i")).to_have_count(3)
    sandbox.raw("one more")
    expect(page.locator(".totals")).to_contain_text("Requests4")
    page.get_by_label("Group by").select_option("Agent")
    expect(page.get_by_role("rowheader")).to_contain_text(["claude-code", "raw"])
    page.get_by_role("link", name="20 November 2025: 1 request").click()
    expect(page.locator(".day h2")).to_contain_text(["Thursday 2025-11-20"])


def test_on_a_phone_usage_keeps_its_names_whole(sandbox, dashboard):
    for model in ["claude-sonnet-4-5-20250929", "claude-sonnet-4-5-20251231"]:
        Transcript(sandbox, model=model).turns([1]).save()
    sandbox.raw("sessions", "import")
    page = dashboard.open("/stats", PHONE)
    name = page.get_by_text("claude-sonnet-4-5-20250929", exact=True)
    assert name.evaluate("(name) => name.scrollWidth <= name.clientWidth")
    expect_no_sideways_scroll(page)


def test_long_thinking_is_marked_where_it_is_cut(sandbox, dashboard):
    thinking = {"type": "thinking", "thinking": "hm " * 10_000 + "eureka", "signature": "s"}
    imported(sandbox, Transcript(sandbox).user("think").assistant(thinking, "done"))
    page = dashboard.open_latest()
    page.get_by_text("Thinking", exact=True).click()
    rest = page.locator(".thinking").get_by_role("link", name="10,006 more characters")
    with page.expect_popup() as whole:
        rest.click()
    expect(whole.value.locator("body")).to_contain_text("eureka")


def test_home_and_end_go_to_the_ends_and_scrolling_leaves_no_gap(sandbox, dashboard):
    imported(sandbox, Transcript(sandbox).turns(range(300)))
    page = dashboard.open_latest()
    expect(items(page, "assistant").last).to_contain_text("reply 299")
    page.locator(".scroller").press("Home")
    expect(page.locator(".item", has_text="prompt 0")).to_be_in_viewport()
    page.locator(".scroller").press("End")
    expect(page.locator(".item", has_text="reply 299")).to_be_in_viewport()
    while not page.locator(".item", has_text="prompt 0").count():
        page.locator(".scroller").hover()
        page.mouse.wheel(0, -100_000)
    numbers = [int(text) for text in re.findall(r"reply (\d+)", page.locator(".items").inner_text())]
    assert numbers == list(range(200))


def test_the_view_stays_while_an_import_adds_more_than_a_page(sandbox, dashboard):
    transcript = imported(sandbox, Transcript(sandbox).turns(range(15)))
    page = dashboard.open_latest()
    expect(page.locator(".item")).to_have_count(30)
    page.locator(".scroller").evaluate("(scroller) => scroller.scrollTop = 0")
    imported(sandbox, transcript.turns(range(15, 41)))
    expect(items(page, "assistant")).not_to_have_count(15)
    expect(page.locator(".item", has_text="prompt 0")).to_be_in_viewport()
    button(page, "↓ Latest").click()
    expect(page.locator(".item", has_text="reply 40")).to_be_in_viewport()


def test_a_new_turn_appears_even_after_a_failed_request(sandbox, dashboard):
    dashboard.expects_refusals = True
    sandbox.raw("one")
    page = dashboard.open_latest()
    expect(items(page, "assistant")).to_have_count(1)
    page.wait_for_timeout(300)
    page.route("**/history*", lambda route: route.abort())
    with page.expect_event("requestfailed"):
        sandbox.raw("--continue", "two")
    page.wait_for_timeout(2000)
    page.unroute("**/history*")
    expect(items(page, "assistant")).to_contain_text(["reply 1", "reply 2"])


def test_a_new_workspace_can_be_chosen_without_a_reload(sandbox, dashboard):
    sandbox.raw("one")
    page = dashboard.open("/new")
    page.locator("select").select_option(str(sandbox.work))
    expect(page.get_by_role("link", name="one")).to_be_visible()
    page.wait_for_timeout(300)
    imported(sandbox, Transcript(sandbox, folder="/srv/new").turns([1]))
    expect(page.locator("select")).to_contain_text("/srv/new")


def test_what_another_agent_writes_appears_by_itself(sandbox, dashboard):
    transcript = imported(sandbox, Transcript(sandbox).turns([1]))
    page = dashboard.open_latest()
    expect(items(page, "assistant")).to_have_count(1)
    transcript.turns([2]).save()
    expect(items(page, "assistant")).to_contain_text(["reply 1", "reply 2"])


def test_a_run_is_linked_from_its_call_and_back_keeps_the_place(sandbox, dashboard, script):
    delegated(sandbox, script)
    for n in range(30):
        sandbox.raw("--continue", f"later {n}")
    page = dashboard.open_latest()
    expect(items(page, "user").last).to_contain_text("later 29")
    page.locator(".scroller").press("Home")
    expect(page.locator(".items").locator(".tool_call, a")).to_contain_text(["otters", "otters", "voles", "voles"])
    items(page, "tool_call").first.locator("summary").click()
    page.locator(".items").get_by_role("link", name="voles").click()
    expect(items(page, "assistant")).to_have_text([re.compile("four")])
    page.go_back()
    expect(items(page, "tool_call").first.locator("pre")).to_be_in_viewport()
    page.go_forward()
    page.get_by_role("link", name="Parent session").click()
    expect(page.locator(".hit")).to_contain_text("voles")


def test_an_export_has_each_run_after_its_call(sandbox, dashboard, script):
    delegated(sandbox, script)
    page = dashboard.open("file://" + sandbox.raw("sessions", "export", "last").strip())
    expect(items(page, "user")).to_contain_text(["survey the river", "count the otters", "count the voles"])
    expect(page.locator(".tool_call + .run")).to_contain_text(["nine", "four"])


def test_a_delegates_result_fits_a_phone(sandbox, dashboard, script):
    delegated(sandbox, script)
    page = dashboard.open_latest(viewport=PHONE)
    expect(items(page, "tool_result")).to_have_count(2)
    expect_no_sideways_scroll(page)


def test_an_address_with_the_short_id_opens_the_session(sandbox, dashboard):
    sandbox.raw("one")
    page = dashboard.open(f"/sessions/{latest(sandbox)['short_id']}")
    expect(items(page, "assistant")).to_contain_text("reply 1")
    assert page.url.endswith(latest(sandbox)["id"])


def test_the_outline_goes_along_with_a_long_session(sandbox, dashboard):
    imported(sandbox, Transcript(sandbox).turns(range(1, 301)))
    page = dashboard.open_latest()
    outline = page.get_by_role("navigation", name="Outline")
    expect(outline.locator("[aria-current]")).to_have_text("300prompt 300")
    button(outline, "Earlier turns").click()
    outline.get_by_role("link", name="prompt 160").click()
    expect(page.locator(".item", has_text="prompt 160")).to_be_in_viewport()
    page.locator(".scroller").press("Home")
    expect(outline.locator("[aria-current]")).to_have_text("1prompt 1")


def test_a_files_changes_come_with_their_prompts_and_diffs(sandbox, dashboard):
    path = sandbox.work / "price.rs"
    path.write_text("round()\n")
    transcript = Transcript(sandbox).user("write it").tool("Write", "ok", file_path=str(path), content="floor()\n")
    transcript.user("mend the cent").tool("Edit", "ok", file_path=str(path), old_string="floor()", new_string="round()")
    imported(sandbox, transcript)
    page = dashboard.open_latest()
    expect(items(page, "tool_call").last).to_contain_text("+1 −1")
    page.get_by_role("link", name="Changes").click()
    page.get_by_role("link", name="price.rs").click()
    expect(page.locator(".change blockquote")).to_have_text(["mend the cent", "write it"])
    expect(page.locator(".change del")).to_have_text(["-floor()"], use_inner_text=True)
    page.get_by_label("File, and a line").fill("price.rs:1")
    page.keyboard.press("Enter")
    expect(page.locator(".change blockquote")).to_have_text(["mend the cent"])
    page.locator(".change h2 a").click()
    expect(page.locator(".hit ins")).to_be_in_viewport()


def test_the_empty_page_imports_what_it_finds(sandbox, dashboard):
    Transcript(sandbox).turns([1]).save()
    page = dashboard.open(viewport=PHONE)
    expect(page.locator("main")).to_contain_text(".claude/projects")
    button(page, "Import all of it").click()
    expect(page.get_by_text("claude-code: 1 session imported")).to_be_visible()
    page.get_by_role("link", name="See the history").click()
    expect(page.get_by_role("link", name="prompt 1")).to_be_visible()


def test_a_session_is_handed_off_with_a_warning_of_its_secrets(sandbox, dashboard):
    sandbox.raw("use the token ghp_" + "R7xQ2mKp9VwZ4tYb6NcJ8sLd3FgH5aEu1oIi")
    page = dashboard.open_latest()
    button(page, "Hand off").click()
    expect(page.get_by_role("dialog")).to_contain_text("seems to hold 1 secret")
    button(page, "claude-code").click()
    expect(page.locator("dialog pre")).to_contain_text("claude --resume")
    assert len(list(sandbox.home.glob(".claude/projects/*/*.jsonl"))) == 1
    button(page, "markdown").click()
    expect(page.locator("dialog pre")).to_contain_text("## Goal")


def test_checkout_rename_pin_export_and_delete(sandbox, dashboard):
    for args in [["one"], ["-c", "two"], ["-c", "three"]]:
        sandbox.raw(*args)
    page = dashboard.open_latest("/tree")
    page.get_by_role("link", name="one", exact=True).click()
    expect(page.locator(".item")).to_have_count(2)
    page.get_by_role("link", name="Tree").click()
    button(page, "Check out").nth(1).click()
    expect(page.locator(".item")).to_have_count(4)
    page.on("dialog", lambda dialog: dialog.accept("Renamed"))
    button(page, "Rename").click()
    expect(page.get_by_role("heading", name="Renamed")).to_be_visible()
    button(page, "Pin").click()
    expect(button(page, "Unpin")).to_be_visible()
    assert (latest(sandbox)["title"], latest(sandbox)["pinned"]) == ("Renamed", True)

    button(page, "Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="JSON").click()
    assert len(json.loads(download.value.path().read_text())["nodes"]) == 3
    button(page, "Close").click()
    dashboard.expects_refusals = True
    button(page, "Delete").click()
    expect(page.get_by_text("No sessions yet")).to_be_visible()


def test_stored_text_stays_text_in_the_dashboard_and_an_export(sandbox, dashboard, script):
    tag = "<img src=x onerror=console.error(1)>"
    sandbox.config["models"]["m"]["model_id"] = tag
    sandbox.configure()
    hostile = f"{tag} [link](javascript:console.error(1)) ![](http://127.0.0.1:1/x.png) otter"
    script += [hostile, [call("<img/src=x>"), call("write_file", path=tag, content=tag)]]
    sandbox.raw("--title", tag, hostile)
    sandbox.raw("-c", tag)
    session, export = f"/sessions/{latest(sandbox)['id']}", sandbox.raw("sessions", "export", "last").strip()
    tabs = [session + tab for tab in ["", "/tree", "/outline", "/files"]]
    for path in [*tabs, "/stats", f"file://{export}", "/search?q=otter", f"/file?path={tag}"]:
        page = dashboard.open(path)
        expect(page.locator(".scroller, main.transcript")).to_contain_text(tag)
        assert page.locator("img, a[href^=javascript]").count() == 0


def test_many_tabs_share_one_stream_and_an_idle_one_asks_for_nothing(sandbox, dashboard):
    sandbox.raw("one")
    pages = [dashboard.open_latest() for _ in range(8)]
    pages.pop(0).close()
    sandbox.raw("--continue", "two")
    for page in pages:
        expect(items(page, "assistant")).to_have_count(2)
    requests = [None]
    dashboard.context.on("request", lambda sent: requests.append(sent.url))
    for _ in range(5):
        if requests:
            requests.clear()
            pages[0].wait_for_timeout(3500)
    assert requests == []


def test_a_small_scroll_leaves_the_end_even_while_an_answer_streams(sandbox, dashboard):
    imported(sandbox, Transcript(sandbox).turns(range(30)))
    page = dashboard.open_latest()
    send(page, "SLOW")
    expect(page.locator(".streaming")).to_be_in_viewport()
    page.locator(".scroller").hover()
    page.mouse.wheel(0, -8)
    expect(button(page, "↓ Latest")).to_be_visible()
    expect(page.locator(".streaming")).to_contain_text(
        f"word{len(page.locator('.streaming').inner_text().split()) + 2}"
    )
    expect(button(page, "↓ Latest")).to_be_visible()


def test_a_hit_on_a_branch_that_was_left_says_so_and_takes_no_prompt(sandbox, dashboard):
    for args in [["one"], ["-c", "the otter"], ["sessions", "checkout", "last", "n1"], ["-c", "the vole"]]:
        sandbox.raw(*args)
    page = dashboard.open("/new")
    search(page, "otter")
    page.keyboard.press("Enter")
    expect(page.locator(".result h2 a")).to_be_focused()
    page.locator("a.excerpt").click()
    expect(page.get_by_text("has left this branch")).to_be_visible()
    expect(button(page, "Send")).to_have_count(0)
    page.get_by_role("link", name="Go to the latest").click()
    expect(items(page, "user")).to_contain_text(["one", "the vole"])
