"""The dashboard's first page, and the ways from it to files, commits and transcripts."""

import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from browsing import PHONE, Transcript, button, commit_all, items
from playwright.sync_api import expect

TEXT = "def price(cents):\n    return round(cents)\n"


def write_price(sandbox, start="2026-03-02T09:00:00"):
    path = sandbox.work / "src/price.py"
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"# By a person, long ago.\n{TEXT}")
    transcript = Transcript(sandbox, start).user("Round the prices")
    return transcript.tool("Write", "ok", file_path=str(path), content=TEXT).assistant("They are rounded.").save()


def test_it_opens_on_what_was_done_and_what_that_cost(sandbox, dashboard):
    sandbox.config = {}
    (sandbox.home / ".config/raw/config.json").unlink()
    write_price(sandbox)
    for day in range(1, 15):
        Transcript(sandbox, f"2026-02-{day:02}T09:00:00", "/srv/blog").user(f"Post {day}").assistant("Done").save()
    sandbox.raw("sessions", "import")
    page = dashboard.open()
    expect(page.locator(".day").first).to_contain_text(
        re.compile(r"Monday 2026-03-02\$0.05.*Round the prices.*They are rounded.*price.py")
    )
    expect(page.locator(".totals")).to_contain_text("Active days15")
    expect(page.locator(".problem")).to_have_count(0)
    expect(page.locator(".day")).to_have_count(10)
    button(page, "Earlier days").click()
    expect(page.locator(".day")).to_have_count(15)
    page.get_by_label("Show the sessions of").select_option(str(sandbox.work))
    expect(page.locator(".day")).to_have_count(1)
    page.get_by_role("link", name="price.py").click()
    expect(page.locator(".change")).to_contain_text("Round the prices")

    page.goto(f"{dashboard.base}/new")
    expect(page.locator(".model .faint")).to_contain_text("no model")
    page = dashboard.open("/", PHONE)
    page.get_by_role("link", name="All sessions").click()
    expect(page.get_by_role("navigation", name="Sessions")).to_be_visible()


def test_a_file_has_its_lines_and_versions_and_a_commit_its_sessions(sandbox, dashboard):
    write_price(sandbox, f"{datetime.now(UTC) - timedelta(hours=1):%Y-%m-%dT%H:%M:%S}")
    commit_all(sandbox, "Round")
    sandbox.raw("sessions", "import")
    page = dashboard.open("/file?path=src/price.py")
    page.get_by_role("link", name="Lines").click()
    expect(page.locator(".written")).to_contain_text(f"Round the prices{TEXT}")
    page.get_by_role("link", name="Versions").click()
    button(page, "View version 1").click()
    expect(page.locator(".versions pre")).to_have_text(TEXT)
    command = page.locator(".versions code").inner_text().split()
    assert sandbox.raw(*command[1:], "-o", "-") == TEXT

    page.get_by_role("link", name="Commits").click()
    page.get_by_label("Commit, range").fill(" HEAD ")
    button(page, "Show").click()
    expect(page.get_by_text("agents wrote 2 of 3 added lines")).to_be_visible()
    page.locator(".change").get_by_role("link", name="Round the prices").click()
    expect(page.locator(".hit")).to_contain_text("price.py")
    dashboard.expects_refusals = True
    with page.expect_response("**/api/commit*") as refusal:
        page.goto(f"{dashboard.base}/commit?name=1a2b3c4d")
    assert refusal.value.status == 404


def test_a_pattern_finds_lines_that_open_marked(sandbox, dashboard):
    Transcript(sandbox).user("build").tool("Bash", "ok\nerror[E0382]: moved", command="make").save()
    sandbox.raw("sessions", "import")
    dashboard.expects_refusals = True
    page = dashboard.open("/search")
    page.get_by_role("link", name="Pattern").click()
    box = page.get_by_label("Search all history")
    box.fill("E[0-9")
    box.press("Enter")
    expect(page.locator(".problem")).to_contain_text("unclosed")
    box.fill("E[0-9]{4}")
    box.press("Enter")
    page.locator("a.excerpt", has_text="line 2").click()
    expect(page.locator(".hit mark")).to_have_text("E0382")


def test_a_deleted_transcript_is_restored(sandbox, dashboard):
    path = write_price(sandbox).path
    sandbox.raw("sessions", "import")
    original = path.read_bytes()
    path.unlink()
    page = dashboard.open_latest()
    button(page, "Restore").click()
    expect(button(page, "Restore")).to_have_count(0)
    assert path.read_bytes() == original


def test_turns_on_another_branch_are_counted(sandbox, dashboard):
    Transcript(sandbox).turns(range(3)).save()
    sandbox.raw("sessions", "import")
    sandbox.json("checkout", "last", "n1")
    dashboard.open_latest().get_by_role("link", name="2 turns on another branch").click()


@pytest.mark.parametrize("is_chosen", [True, False])
def test_a_relative_path_is_found_in_its_project_wherever_the_dashboard_was_started(sandbox, dashboard, is_chosen):
    write_price(sandbox)
    sandbox.raw("sessions", "import")
    project, sandbox.work = sandbox.work, sandbox.home
    dashboard.restart()
    page = dashboard.open("/file")
    if is_chosen:
        page.get_by_label("Show the sessions of").select_option(str(project))
    for typed in ["src/price.py", " src/price.py:3 "]:
        page.get_by_label("File, and a line").fill(typed)
        button(page, "Show").click()
        expect(page.locator(".change")).to_contain_text("Round the prices")
    page.goto(f"{dashboard.base}/search?file=src/price.py" + f"&workspace={project}" * is_chosen)
    expect(page.get_by_role("heading", name="1 session")).to_be_visible()
    dashboard.expects_refusals = True
    with page.expect_response("**/api/blame*") as refusal:
        page.goto(f"{dashboard.base}/file?path=src/none.py:3")
    assert refusal.value.status == 404


def test_a_result_that_is_cut_short_has_its_whole_size(sandbox, dashboard):
    sandbox.raw("--shell", "yes | head -c 2900000")
    expect(items(dashboard.open_latest(), "tool_result").locator("small")).to_have_text("2.9 MB")


def test_a_redacted_word_goes_from_the_middle_of_an_open_transcript(sandbox, dashboard):
    Transcript(sandbox).turns(range(100)).user("it is xylophone").turns(range(100, 200)).save()
    sandbox.raw("sessions", "import")
    page = dashboard.open("/search?q=xylophone")
    page.locator("a.excerpt").click()
    expect(page.locator(".hit")).to_contain_text("xylophone")
    done = sandbox.run("sh", "-c", 'echo xylophone | "$0" sessions redact', sandbox.binary)
    assert done.returncode == 0, done.stderr
    for _ in range(2):
        expect(page.locator(".hit")).to_be_in_viewport()
        expect(page.locator(".hit")).to_contain_text("it is")
        expect(page.locator(".items")).not_to_contain_text("xylophone")
        page.reload()


def test_a_double_click_does_a_thing_once(sandbox, dashboard):
    Transcript(sandbox).turns(range(2000)).save()
    posts = []
    dashboard.context.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url.rpartition("/")[2]))
    page = dashboard.open("/import")
    button(page, "Import all of it").dblclick()
    expect(page.get_by_text("1 session imported")).to_be_visible()
    page = dashboard.open_latest()
    button(page, "Hand off").dblclick()
    button(page, "codex").dblclick()
    expect(page.get_by_text("Handed to codex")).to_be_visible()
    assert posts == ["sources", "handoff"]
    page.mouse.click(5, 5)
    expect(page.locator("dialog")).to_have_count(0)


def test_a_folder_that_goes_or_comes_back_is_noticed(sandbox, dashboard):
    folder = sandbox.home / "project"
    folder.mkdir()
    Transcript(sandbox, folder=folder).turns([1]).save()
    sandbox.raw("sessions", "import")
    page = dashboard.open_latest()
    expect(button(page, "Send")).to_be_enabled()
    shutil.rmtree(folder)
    expect(page.get_by_text("folder is missing")).to_be_visible()
    folder.mkdir()
    expect(page.get_by_text("folder is missing")).to_have_count(0)


def test_a_calendar_day_keeps_the_filters(sandbox, dashboard):
    for model in ["claude-opus-4-1", "claude-haiku-4-5"]:
        Transcript(sandbox, model=model).user(f"with {model}").assistant("yes").save()
    sandbox.raw("sessions", "import")
    page = dashboard.open("/stats?model=opus")
    page.get_by_role("link", name="2 March 2026").click()
    expect(page.get_by_role("main").get_by_role("link", name="with claude")).to_have_text(["with claude-opus-4-1"])


def test_the_outline_sets_the_address_and_jumps_to_either_end(sandbox, dashboard):
    Transcript(sandbox).turns(range(1, 401)).save()
    sandbox.raw("sessions", "import")
    page = dashboard.open_latest()
    outline = page.get_by_role("navigation", name="Outline")
    outline.get_by_title("prompt 350").click()
    expect(page).to_have_url(re.compile(r"\?anchor=699-"))
    button(page, "First turns").click()
    outline.get_by_title("prompt 1", exact=True).click()
    expect(items(page, "user").first).to_contain_text("prompt 1")
    button(page, "Last turns").click()
    expect(outline.get_by_title("prompt 400")).to_be_attached()


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "JST-9"])
def test_a_hit_and_its_transcript_show_the_same_time(sandbox, dashboard, zone):
    Transcript(sandbox, "2026-03-02T20:00:00").user("otter").save()
    sandbox.raw("sessions", "import")
    sandbox.env["TZ"] = zone
    dashboard.restart()
    page = dashboard.open("/search?q=otter")
    expect(page.locator("a.excerpt small")).to_contain_text("2026-03-03 05:00")
    page.locator("a.excerpt").click()
    expect(page.locator(".hit time")).to_have_text("2026-03-03 05:00")


def test_a_slash_command_is_shown_as_a_prompt(sandbox, dashboard):
    transcript = Transcript(sandbox)
    for name, words in [("/init", ""), ("/review", "the diff")]:
        transcript.user(f"<command-name>{name}</command-name><command-args>{words}</command-args>").assistant("ok")
    transcript.save()
    sandbox.raw("sessions", "import")
    expect(items(dashboard.open_latest(), "user").locator("pre")).to_have_text(["/init", "/review the diff"])


def test_an_error_covers_nothing(sandbox, dashboard):
    sandbox.raw("hello")
    dashboard.expects_refusals = True
    page = dashboard.open_latest()
    page.once("dialog", lambda question: question.accept("[masked....]"))
    button(page, "Rename").click()
    error = page.locator("p", has_text="take the mask out").bounding_box()
    assert error["y"] + error["height"] <= page.get_by_role("heading", name="hello").bounding_box()["y"]


def test_moving_all_says_how_many_and_asks_and_a_pasted_path_is_trimmed(sandbox, dashboard):
    for hour, folder in enumerate(["/srv/gone-too", "/srv/gone/web", "/srv/gone", "/srv/gone"]):
        Transcript(sandbox, f"2026-03-02T0{hour}:00:00", folder).turns([1]).save()
    sandbox.raw("sessions", "import")
    page, questions = dashboard.open_latest(), []
    page.on("dialog", lambda question: (questions.append(question.message), question.dismiss()))
    page.get_by_text("Choose one to go on").click()
    page.get_by_label("Folder").fill("  ~/work ")
    page.get_by_role("button", name="Move all").click()
    assert (questions, sandbox.json()["sessions"]) == (["Move all 3 sessions in and under /srv/gone to ~/work?"], [])
    button(page, "Move this session").click()
    expect(page.get_by_text("folder is missing")).to_have_count(0)
    assert len(sandbox.json()["sessions"]) == 1


def test_an_export_is_named_in_the_script_of_its_title(sandbox, dashboard):
    sandbox.raw("修复登录")
    page = dashboard.open_latest()
    button(page, "Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="HTML").click()
    assert "修复登录" in download.value.suggested_filename
