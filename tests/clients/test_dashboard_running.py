"""Running turns from the dashboard."""

import re
import subprocess
from contextlib import contextmanager

from browsing import Transcript, button, items, latest, prompt, send
from playwright.sync_api import expect
from scripted_model import call

UNTIL_GO = "until [ -e go ]; do sleep 0.1; done"


@contextmanager
def held_by_a_terminal(sandbox):
    with subprocess.Popen([sandbox.binary, "-c"], env=sandbox.env, cwd=sandbox.work, stdin=subprocess.PIPE) as chat:
        yield chat


def answered(page, *texts):
    expect(items(page, "assistant")).to_contain_text(list(texts))
    expect(button(page, "Stop")).to_have_count(0)


def test_a_session_goes_from_the_page_to_the_terminal_and_back(sandbox, dashboard):
    page = dashboard.open()
    expect(page.get_by_text("No sessions yet")).to_be_visible()
    page.get_by_role("link", name="start a session").click()
    send(page, "one")
    answered(page, "reply 1")
    assert sandbox.raw("--continue", "two") == "reply 2\n"

    sandbox.raw("from the terminal")
    page.get_by_role("link", name="from the terminal").click()
    expect(items(page, "user")).to_contain_text(["from the terminal"])
    send(page, "and on")
    answered(page, "reply 1", "reply 2")


def test_a_run_outlives_its_tab_and_asks_and_stops(sandbox, dashboard):
    sandbox.configure(rules={"bash": "ask"})
    page = dashboard.open("/new")
    send(page, f'CALL bash {{"command": "{UNTIL_GO}"}}')
    button(page, "Allow").click()
    expect(page.get_by_text("Running bash")).to_be_visible()
    page.close()

    page = dashboard.open_latest()
    expect(page.get_by_text("Running bash")).to_be_visible()
    (sandbox.work / "go").touch()
    answered(page, "done")
    send(page, "SLOW")
    expect(page.locator(".streaming")).to_contain_text("word0 word1")
    button(page, "Stop").click()
    expect(items(page, "assistant_aborted")).to_contain_text("word1")
    expect(page.locator(".streaming")).to_have_count(0)


def test_a_double_click_on_allow_leaves_the_next_call_waiting(sandbox, dashboard, script):
    sandbox.configure(rules={"bash": "ask"})
    script.append([call("bash", command="touch first"), call("bash", command="touch second")])
    page = dashboard.open("/new")
    send(page, "go")
    button(page, "Allow").hover()
    button(page, "Allow").click()
    expect(page.locator(".approval")).to_contain_text("touch second")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.wait_for_timeout(500)
    assert (sandbox.work / "first").exists() and not (sandbox.work / "second").exists()
    button(page, "Refuse").click()
    expect(items(page, "tool_error")).to_contain_text("denied")


def test_a_call_is_allowed_only_once_its_end_was_in_sight(sandbox, dashboard, script):
    sandbox.configure(rules={"bash": "ask"})
    tall = "echo start" + "\n" * 30 + "touch hidden"
    script.append([call("bash", command=tall), call("bash", command="true\n" * 200 + "touch last")])
    page = dashboard.open("/new")
    send(page, "go")
    text = page.locator(".approval pre")
    expect(text).to_contain_text("touch hidden")
    assert text.evaluate("(text) => text.scrollHeight <= text.clientHeight")
    button(page, "Allow").click()
    expect(text).to_contain_text("touch last")
    expect(button(page, "Refuse")).to_be_enabled()
    expect(button(page, "Allow")).to_be_disabled()
    text.press("End")
    button(page, "Allow").click()
    answered(page, "done")


def test_a_waiting_question_shows_on_every_page(sandbox, dashboard):
    sandbox.configure(rules={"bash": "ask"})
    other, page = dashboard.open("/stats"), dashboard.open("/new")
    send(page, 'CALL bash {"command": "true"}')
    expect(button(page, "Allow")).to_be_visible()
    expect(other).to_have_title(re.compile("Waiting for you"))
    expect(other.get_by_role("navigation", name="Sessions")).to_contain_text("waiting for you")
    other.locator(".banner").get_by_role("link", name="CALL bash").click()
    button(other, "Allow").click()
    answered(page, "done")


def test_with_no_model_the_one_from_the_terminal_stands_in(sandbox, dashboard):
    (sandbox.home / ".config/raw/config.json").unlink()
    page = dashboard.open("/new")
    expect(page.get_by_text("no model is chosen")).to_be_visible()
    sandbox.raw("--model", "openai/strict", "--base-url", sandbox.url, "task")
    page.reload()
    expect(page.locator("main")).to_contain_text("strict")
    send(page, "one")
    answered(page, "reply 1")


def test_the_page_chooses_a_model_itself(sandbox, dashboard):
    (sandbox.home / ".config/raw/config.json").unlink()
    page = dashboard.open("/new")
    expect(page.get_by_text("no model is chosen")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("raw --model")
    button(page, "Model").click()
    page.get_by_label("Name").fill("openai/first")
    page.get_by_label("Server address").fill(sandbox.url)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    send(page, "one")
    answered(page, "reply 1")

    sandbox.config["models"]["n"] = {**sandbox.config["models"]["m"], "model_id": "second"}
    sandbox.configure()
    send(page, "/model n")
    expect(page.locator(".model")).to_contain_text("second at 127.0.0.1")
    send(page, "two")
    answered(page, "reply 1", "reply 2")
    assert [request["body"]["model"] for request in sandbox.requests()] == ["first", "second"]


def test_a_new_sessions_directory_is_kept_with_its_prompt(sandbox, dashboard):
    (sandbox.home / "code").mkdir()
    page = dashboard.open("/new")
    page.get_by_label("Directory").fill("~/code")
    prompt(page).fill('CALL bash {"command": "touch here"}')
    page.reload()
    expect(page.get_by_label("Directory")).to_have_value("~/code")
    button(page, "Send").click()
    answered(page, "done")
    assert (sandbox.home / "code/here").exists()
    expect(dashboard.open("/new").get_by_label("Directory")).to_have_value(str(sandbox.work))


def test_a_move_shows_in_the_heading(sandbox, dashboard):
    sandbox.raw("one")
    page = dashboard.open_latest()
    expect(page.locator(".heading")).to_contain_text(str(sandbox.work))
    (sandbox.home / "elsewhere").mkdir()
    sandbox.raw("sessions", "move", str(sandbox.work), str(sandbox.home / "elsewhere"))
    expect(page.locator(".heading")).to_contain_text("elsewhere")


def test_a_failure_goes_once_a_later_turn_has_succeeded(sandbox, dashboard, script):
    script.append(401)
    page = dashboard.open("/new")
    send(page, "one")
    expect(page.locator("main")).to_contain_text("401")
    page.reload()
    expect(page.locator("main .problem")).to_contain_text("401")
    sandbox.raw("--continue", "two")
    answered(page, "done")
    expect(page.locator("main .problem")).to_have_count(0)


def test_the_tree_follows_its_session(sandbox, dashboard):
    sandbox.raw("one")
    page = dashboard.open_latest("/tree")
    expect(page.locator(".graph li")).to_have_count(1)
    sandbox.raw("--continue", "two")
    expect(page.locator(".graph li")).to_contain_text(["one", "two"])


def test_a_stopped_dashboard_says_so_and_the_page_goes_on_after_a_restart(dashboard):
    dashboard.expects_refusals = True
    page = dashboard.open("/new")
    send(page, "SLOW")
    expect(page.get_by_text("Answering…")).to_be_visible()
    dashboard.stop()
    expect(page.get_by_text("Answering…")).to_have_count(0)
    expect(page.get_by_text("The dashboard has stopped")).to_be_visible()
    dashboard.start()
    expect(page.get_by_text("The dashboard was restarted")).to_be_visible()
    dashboard.open()
    expect(items(page, "assistant_aborted")).to_contain_text("word0")
    send(page, "again")
    answered(page, "reply 2")


def test_a_reload_after_a_restart_explains_itself(dashboard):
    dashboard.expects_refusals = True
    page = dashboard.open("/new")
    dashboard.stop()
    dashboard.start()
    page.reload()
    expect(page.get_by_role("heading")).to_contain_text("needs the dashboard's token")


def test_the_pages_own_turn_is_not_blamed_on_another_process(sandbox, dashboard, script):
    dashboard.expects_refusals = True
    sandbox.configure(tools=["bash", "delegate"])
    script += [[call("delegate", task="wait a while")], [call("bash", command=UNTIL_GO)]]
    page = dashboard.open("/new")
    send(page, "go")
    page.on("dialog", lambda dialog: dialog.accept())
    button(page, "Delete").click()
    expect(page.get_by_text("a turn is running in this session")).to_be_visible()
    page.get_by_role("link", name="wait a while").click()
    expect(items(page, "user")).to_contain_text("wait a while")
    expect(page.locator("main")).not_to_contain_text("process")
    button(page, "Stop").click()
    expect(items(page, "tool_error")).to_contain_text("cancelled")


def test_a_background_job_is_named_and_can_be_stopped(sandbox, dashboard):
    page = dashboard.open("/new")
    send(page, 'CALL bash {"command": "sleep 600", "background": true}')
    answered(page, "done")
    expect(page.locator("main")).not_to_contain_text("another process")
    expect(page.get_by_text("1 background job still running")).to_be_visible()
    button(page, "Stop the job").click()
    expect(page.get_by_text("background job")).to_have_count(0)
    assert not latest(sandbox)["busy"]


def test_a_session_held_by_a_terminal_updates_live_and_is_then_runnable(sandbox, dashboard):
    page = dashboard.open("/new")
    send(page, "first")
    answered(page, "reply 1")
    with held_by_a_terminal(sandbox) as chat:
        chat.stdin.write(b"second\n")
        chat.stdin.flush()
        answered(page, "reply 1", "reply 2")
        expect(button(page, "Send")).to_be_disabled()
        expect(page.get_by_text(f"Open in another process ({chat.pid})")).to_be_visible()
    send(page, "third")
    answered(page, "reply 1", "reply 2", "reply 3")


def test_a_draft_outlives_its_tab(sandbox, dashboard):
    sandbox.raw("one")
    page = dashboard.open_latest()
    prompt(page).fill("half a thought")
    page.close()
    expect(prompt(dashboard.open_latest())).to_have_value("half a thought")


def test_enter_in_mid_turn_says_why_nothing_is_sent(dashboard):
    page = dashboard.open("/new")
    send(page, "SLOW")
    expect(page.locator(".streaming")).to_contain_text("word0")
    prompt(page).fill("and this")
    prompt(page).press("Enter")
    expect(page.get_by_text("Not sent: a turn is running")).to_be_visible()
    expect(prompt(page)).to_have_value("and this")


def test_typing_on_over_a_slow_link_mixes_and_loses_nothing(sandbox, dashboard):
    dashboard.expects_refusals = True
    sandbox.raw("zero")
    page, delayed = dashboard.open_latest(), []
    page.route("**/turns", lambda route: delayed.append(route))
    for typed, ending, left in [("one", "continue_", "two"), ("", "abort", "two\n\ntwo")]:
        expect(button(page, "Send")).to_be_enabled()
        prompt(page).press_sequentially(f"{typed}\ntwo")
        while not delayed:
            page.wait_for_timeout(10)
        getattr(delayed.pop(), ending)()
        answered(page, "reply 1", "reply 2")
        expect(prompt(page)).to_have_value(left)
    assert sandbox.history("last") == ["zero", "reply 1", "one", "reply 2"]


def test_a_prompt_whose_answer_was_lost_runs_once_unless_it_is_typed_again(sandbox, dashboard):
    dashboard.expects_refusals = True
    sandbox.raw("zero")
    page = dashboard.open_latest()
    page.route("**/turns", lambda route: (route.fetch(), route.abort()), times=1)
    send(page, "on")
    expect(page.get_by_text("raw did not answer")).to_be_visible()
    button(page, "Send").click()
    expect(page.get_by_text("had arrived already")).to_be_visible()
    send(page, "on")
    answered(page, "reply 1", "reply 2", "reply 3")
    assert sandbox.history("last").count("on") == 2


def test_a_missing_folder_is_said_beforehand_with_a_way_to_move(sandbox, dashboard):
    for _ in range(2):
        Transcript(sandbox, folder="/srv/gone").turns([1]).save()
    sandbox.raw("sessions", "import")
    page = dashboard.open_latest()
    expect(page.get_by_text("folder is missing")).to_be_visible()
    expect(button(page, "Send")).to_be_disabled()
    page.get_by_text("Choose one to go on").click()
    page.get_by_label("Folder").fill("~/work")
    page.once("dialog", lambda question: question.accept())
    button(page, "Move all 2 sessions").click()
    send(page, "on")
    answered(page, "reply 1", "reply 2")
    assert [session["workspace"] for session in sandbox.json()["sessions"]] == [str(sandbox.work)] * 2


def test_an_empty_answer_and_a_cut_one_give_their_reason(sandbox, dashboard, script):
    script += ["", {"content": "half an ans", "finish": "length"}]
    page = dashboard.open("/new")
    send(page, "one")
    expect(page.get_by_text("the model's answer was empty")).to_be_visible()
    send(page, "two")
    expect(items(page, "assistant_aborted")).to_contain_text("limit on output tokens")


def test_a_running_tool_shows_its_output(sandbox, dashboard):
    page = dashboard.open("/new")
    send(page, f'CALL bash {{"command": "echo $((6 * 7))nd; {UNTIL_GO}"}}')
    expect(page.locator("main")).to_contain_text("42nd")
    (sandbox.work / "go").touch()
    answered(page, "done")


def test_streaming_text_stays_selected(dashboard):
    page = dashboard.open("/new")
    send(page, "SLOW")
    streaming = page.locator(".streaming")
    expect(streaming).to_contain_text("word1")
    streaming.dblclick(position={"x": 10, "y": 10})
    expect(streaming).to_contain_text(f"word{len(streaming.inner_text().split()) + 2}")
    assert page.evaluate("String(getSelection())").strip() == "word0"


def test_the_focus_stays_after_send_and_pin(dashboard):
    page = dashboard.open("/new")
    for n in (1, 2):
        send(page, "on")
        expect(items(page, "assistant")).to_have_count(n)
        expect(prompt(page)).to_be_focused()
    button(page, "Pin").click()
    expect(button(page, "Unpin")).to_be_focused()


def test_commands_are_run_and_not_sent_to_the_model(sandbox, dashboard):
    for args in [["one"], ["-c", "two"], ["-c", "three"]]:
        sandbox.raw(*args)
    page = dashboard.open_latest()
    send(page, "/compact")
    expect(items(page, "compaction")).to_be_visible()
    send(page, "/title Named here")
    expect(page.get_by_role("heading", name="Named here")).to_be_visible()
    prompt(page).fill("!echo $((6 * 7))")
    button(page, "Run").click()
    expect(items(page, "tool_result")).to_contain_text("42")
    send(page, "/compcat")
    expect(page.get_by_text("There is no command /compcat")).to_be_visible()
    send(page, "/etc/hosts is a path")
    expect(items(page, "user")).to_contain_text(["one", "two", "three", "/etc/hosts"])
    expect(items(page, "user")).to_have_count(4)


def test_escape_closes_the_export_menu(sandbox, dashboard):
    sandbox.raw("one")
    page = dashboard.open_latest()
    page.get_by_text("Export", exact=True).click()
    expect(page.get_by_role("link", name="JSON")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="JSON")).to_be_hidden()
    expect(button(page, "Export")).to_be_focused()


def test_a_prompt_over_the_limit_is_refused_in_words_and_kept(dashboard):
    page = dashboard.open("/new")
    send(page, "日本語" * 240_000)
    expect(page.get_by_text("2 MiB at most")).to_be_visible()
    assert prompt(page).evaluate("(box) => box.value.length") == 720_000


def test_a_waiting_call_is_announced_at_an_earlier_turn(sandbox, dashboard):
    sandbox.raw("one")
    sandbox.configure(rules={"bash": "ask"})
    page = dashboard.open_latest()
    send(page, 'CALL bash {"command": "true"}')
    expect(button(page, "Allow")).to_be_visible()
    expect(dashboard.open_latest("?node=n1").get_by_text("is waiting for your answer in")).to_be_visible()


def test_a_shell_command_waits_for_no_model(sandbox, dashboard):
    page = dashboard.open("/new")
    prompt(page).fill("!sleep 600")
    button(page, "Run").click()
    expect(page.locator(".pulse")).to_have_text("Running your command…")


def test_an_idle_chat_is_not_called_running(sandbox, dashboard):
    sandbox.raw("one")
    command = [sandbox.binary, "--continue"]
    with subprocess.Popen(command, env=sandbox.env, cwd=sandbox.work, stdin=subprocess.PIPE):
        expect(dashboard.open().locator(".group small")).to_contain_text("open elsewhere")


def test_a_sub_agents_task_is_not_the_persons(sandbox, dashboard, script):
    sandbox.configure(tools=["delegate"])
    script += [[call("delegate", task="count the otters")], "nine", "done"]
    sandbox.raw("survey the river")
    page = dashboard.open_latest()
    page.get_by_role("link", name="Sub-agent").click()
    expect(page.locator(".item.user", has_text="count the otters").locator("b")).to_have_text("task")


def test_a_session_whose_config_is_gone_goes_on_with_the_global_one_once_told_to(sandbox, dashboard):
    config = sandbox.home / "other.json"
    config.write_text((sandbox.home / ".config/raw/config.json").read_text())
    sandbox.raw("--config", str(config), "one")
    page = dashboard.open_latest()
    expect(page.locator(".model")).to_contain_text("strict at")
    config.unlink()
    expect(button(page, "Send")).to_be_disabled()
    button(page, "Model").click()
    expect(page.locator("dialog")).to_contain_text("the global config and its rules")
    button(page, "Use this model").click()
    send(page, "two")
    answered(page, "reply 1", "reply 2")


def test_the_model_dialog_shows_the_address_in_use(sandbox, dashboard):
    page = dashboard.open("/new")
    button(page, "Model").click()
    expect(page.locator("dialog")).to_contain_text(sandbox.url)
