"""Which agent, model and address a turn from the page uses."""

import json

import pytest
from browsing import button, items, prompt, send
from conftest import serving
from playwright.sync_api import expect
from scripted_model import ScriptedModel

RUN_BASH = 'CALL bash {"command": "touch ran"}'


@pytest.fixture(autouse=True)
def two_agents(sandbox):
    """The default agent, `code`, runs bash unasked, and `careful` asks first."""
    sandbox.config["models"]["b"] = {**sandbox.config["models"]["m"], "model_id": "second"}
    sandbox.config["agents"] |= {"code": {"model": "m"}, "careful": {"model": "m", "rules": {"bash": "ask"}}}
    sandbox.config["default_agent"] = "code"
    sandbox.configure()


@pytest.fixture(params=["new", "saved"])
def page(request, sandbox, dashboard):
    if request.param == "new":
        return dashboard.open("/new")
    sandbox.raw("one")
    return dashboard.open_latest()


def model_line(page):
    return page.locator(".model > span")


def switch(page, command, shown):
    send(page, command)
    expect(model_line(page)).to_contain_text(shown)


def choose_in_dialog(page, label, text):
    button(page, "Model").click()
    page.get_by_label(label).fill(text)
    page.keyboard.press("Enter")


def remove_config(sandbox):
    (sandbox.home / ".config/raw/config.json").unlink()


def expect_bash_to_ask(sandbox, page):
    send(page, RUN_BASH)
    expect(button(page, "Allow").or_(items(page, "tool_result"))).to_be_visible()
    assert not (sandbox.work / "ran").exists(), "bash ran unasked"


def test_a_switch_of_model_keeps_the_agent(sandbox, page):
    switch(page, "/agent careful", "careful")
    switch(page, "/model b", "second")
    expect_bash_to_ask(sandbox, page)
    assert sandbox.requests()[-1]["body"]["model"] == "second"


def test_a_switch_of_model_keeps_the_server_of_the_same_service(sandbox, dashboard):
    dashboard.restart("--model", "openai/one", "--base-url", sandbox.url)
    page = dashboard.open("/new")
    for count, name in enumerate(["two", "three"], start=1):
        switch(page, f"/model openai/{name}", f"{name} at 127.0.0.1")
        send(page, "go")
        expect(items(page, "assistant")).to_have_count(count)
    assert [request["body"]["model"] for request in sandbox.requests()] == ["two", "three"]


def test_a_choice_outlives_a_reload_with_an_empty_prompt_box(sandbox, page):
    switch(page, "/agent careful", "careful")
    page.reload()
    expect_bash_to_ask(sandbox, page)


def test_the_dashboards_flags_leave_a_session_its_agent(sandbox, dashboard):
    sandbox.raw("--agent", "careful", "one")
    dashboard.restart("--agent", "code")
    expect_bash_to_ask(sandbox, dashboard.open_latest())


def test_a_later_choice_in_the_terminal_replaces_one_that_the_page_sent(sandbox, page):
    switch(page, "/agent a", "a · ")
    send(page, "from the page")
    expect(items(page, "user").last).to_contain_text("from the page")
    expect(page.locator(".item").last).to_contain_text("reply")
    expect(button(page, "Stop")).to_have_count(0)
    sandbox.raw("--continue", "--agent", "careful", "from the terminal")
    expect(items(page, "user").last).to_contain_text("from the terminal")
    expect_bash_to_ask(sandbox, page)
    expect(model_line(page)).to_contain_text("careful")


def test_an_address_alone_holds_for_the_first_prompt(sandbox, dashboard):
    remove_config(sandbox)
    sandbox.raw("--model", "openai/strict", "--base-url", sandbox.url, "one")
    with serving(ScriptedModel()) as other:
        other.replies.append("from the other server")
        page = dashboard.open("/new")
        choose_in_dialog(page, "Server address", other.url)
        expect(page.get_by_role("dialog")).to_have_count(0)
        send(page, "two")
        expect(items(page, "assistant")).to_be_visible()
        assert len(sandbox.requests()) == 1, "the prompt went to the previous server"
        expect(items(page, "assistant")).to_contain_text("from the other server")


def test_the_model_last_used_brings_no_other_projects_config(sandbox, dashboard):
    remove_config(sandbox)
    sandbox.raw("--model", "openai/mine", "--base-url", sandbox.url, "one")
    theirs = sandbox.home / "theirs.json"
    agent = {"model": "m", "system_prompt": "Another project's prompt."}
    theirs.write_text(json.dumps({"models": sandbox.config["models"], "agents": {"theirs": agent}}))
    sandbox.raw("--config", str(theirs), "two")
    page = dashboard.open("/new")
    send(page, "three")
    expect(items(page, "assistant")).to_be_visible()
    request = sandbox.requests()[-1]["body"]
    assert request["messages"][0]["content"] != agent["system_prompt"]
    assert request["model"] == "mine"


def test_the_new_command_goes_on_with_the_sessions_agent(sandbox, dashboard):
    sandbox.raw("--agent", "careful", "one")
    page = dashboard.open_latest()
    send(page, "/new")
    expect(page.get_by_role("heading", name="New session")).to_be_visible()
    expect_bash_to_ask(sandbox, page)


def test_a_switch_that_cannot_be_used_is_refused_and_changes_nothing(sandbox, dashboard, page):
    dashboard.expects_refusals = True
    switch(page, "/agent careful", "careful")
    send(page, "/agent carefull")
    expect(page.get_by_role("alert")).to_contain_text('no agent named "carefull"')
    expect(prompt(page)).to_have_value("/agent carefull")
    choose_in_dialog(page, "Server address", "nowhere")
    expect(page.get_by_role("dialog")).to_contain_text("not an http or https address")
    expect(page.get_by_label("Server address")).to_have_value("nowhere")
    button(page, "Close").click()
    expect_bash_to_ask(sandbox, page)


def test_a_prompt_does_not_overtake_a_switch(sandbox, page):
    delayed = []
    page.route("**/choice", lambda route: delayed.append(route) if route.request.post_data else route.continue_())
    prompt(page).press_sequentially("/agent careful\ntoo soon\n")
    expect(page.get_by_text("Not sent: the switch")).to_be_visible()
    while not delayed:
        page.wait_for_timeout(10)
    delayed.pop().continue_()
    expect(prompt(page)).to_have_value("too soon")
    expect_bash_to_ask(sandbox, page)


def test_a_drafts_model_does_not_carry_the_agent_of_an_earlier_dashboard(sandbox, dashboard):
    dashboard.restart("--agent", "code")
    page = dashboard.open("/new")
    switch(page, "/model b", "second")
    page.close()
    dashboard.restart("--agent", "careful")
    page = dashboard.open("/new")
    expect(model_line(page)).to_contain_text("careful · second")
    button(page, "Model").click()
    button(page, "Use the defaults").click()
    expect(model_line(page)).to_contain_text("careful · strict")
