"""The dashboard in headless Chromium. Any console error, or request to another host, fails a test."""

import json
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def tab(sandbox, browser):
    command = [sandbox.binary, "dashboard", "--port", "0", "--no-open"]
    with subprocess.Popen(command, env=sandbox.env, cwd=sandbox.work, stdout=subprocess.PIPE, text=True) as server:
        try:
            base, token = server.stdout.readline().strip().split("/?")
            context, faults = browser.new_context(), []
            context.on("console", lambda message: message.type == "error" and faults.append(message.text))
            context.on("weberror", lambda error: faults.append(error.error))
            context.on("request", lambda sent: sent.url.startswith((base, "file:")) or faults.append(sent.url))

            def open_tab(path="/"):
                page = context.new_page()
                page.goto(path if path.startswith("file:") else f"{base}{path}?{token}")
                return page

            yield open_tab
            context.close()
        finally:
            server.terminate()
    assert faults == []


def send(page, text):
    page.get_by_label("Prompt").fill(text)
    page.get_by_role("button", name="Send").click()


def latest(sandbox):
    return sandbox.json()["sessions"][0]


def test_a_session_goes_from_the_page_to_the_terminal_and_back(sandbox, tab):
    page = tab()
    expect(page.get_by_text("No sessions yet")).to_be_visible()
    send(page, "one")
    expect(page.locator(".item.assistant")).to_contain_text(["reply 1"])
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    assert sandbox.raw("--continue", "two") == "reply 2\n"

    sandbox.raw("from the terminal")
    page.get_by_role("link", name="from the terminal").click()
    expect(page.locator(".item.user")).to_contain_text(["from the terminal"])
    send(page, "and on")
    expect(page.locator(".item.assistant")).to_contain_text(["reply 1", "reply 2"])


def test_a_run_outlives_its_tab_and_asks_and_stops(sandbox, tab):
    sandbox.configure(rules={"bash": "ask"})
    page = tab("/new")
    send(page, 'CALL bash {"command": "until [ -e go ]; do sleep 0.1; done"}')
    page.get_by_role("button", name="Allow").click()
    expect(page.get_by_text("Running bash")).to_be_visible()
    page.close()

    page = tab(f"/sessions/{latest(sandbox)['id']}")
    expect(page.get_by_text("Running bash")).to_be_visible()
    (sandbox.work / "go").touch()
    expect(page.locator(".item.assistant")).to_contain_text(["done"])
    send(page, "SLOW")
    expect(page.locator(".streaming")).to_contain_text("word1")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".item.assistant_aborted")).to_contain_text("word1")


def test_a_session_held_by_a_terminal_updates_live_and_is_then_runnable(sandbox, tab):
    sandbox.raw("first")
    with subprocess.Popen([sandbox.binary, "-c"], env=sandbox.env, cwd=sandbox.work, stdin=subprocess.PIPE) as chat:
        page = tab(f"/sessions/{latest(sandbox)['id']}")
        expect(page.get_by_text("Open in another process")).to_be_visible()
        chat.stdin.write(b"second\n")
        chat.stdin.flush()
        expect(page.locator(".item.assistant")).to_contain_text(["reply 1", "reply 2"])
        expect(page.get_by_role("button", name="Send")).to_be_disabled()
    send(page, "third")
    expect(page.locator(".item.assistant")).to_contain_text(["reply 1", "reply 2", "reply 3"])


def test_search_paging_checkout_rename_pin_export_and_delete(sandbox, tab):
    prompts = "".join(f"prompt {'otter' if n == 30 else n}\n" for n in range(70))
    subprocess.run([sandbox.binary], env=sandbox.env, cwd=sandbox.work, input=prompts.encode(), check=True)
    page = tab()
    page.keyboard.press("/")
    page.keyboard.type("where is the ottre?")
    expect(page.get_by_role("heading", name="Related")).to_be_visible()
    expect(page.get_by_text("so “otter” was searched for")).to_be_visible()
    page.get_by_label("Search all history").fill("otters")
    expect(page.get_by_role("heading", name="1 session")).to_be_visible()
    page.locator("mark", has_text="otter").click()
    expect(page.locator(".hit")).to_be_in_viewport()
    expect(page.locator(".hit")).to_contain_text("prompt otter")

    page.get_by_role("link", name="Go to the latest").click()
    expect(page.locator(".item").last).to_contain_text("reply 70")
    for _ in range(100):
        page.locator(".scroller").hover()
        page.mouse.wheel(0, -100_000)
        if page.locator(".item").count() == 140:
            break
    expect(page.locator(".item").first).to_contain_text("prompt 0")

    page.get_by_role("link", name="Tree").click()
    page.get_by_role("button", name="Check out").nth(1).click()
    expect(page.locator(".item")).to_have_count(4)
    page.on("dialog", lambda dialog: dialog.accept("Renamed"))
    page.get_by_role("button", name="Rename").click()
    expect(page.get_by_role("heading", name="Renamed")).to_be_visible()
    page.get_by_role("button", name="Pin").click()
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    assert (latest(sandbox)["title"], latest(sandbox)["pinned"]) == ("Renamed", True)

    page.get_by_text("Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="JSON").click()
    assert len(json.loads(download.value.path().read_text())["nodes"]) == 70
    page.get_by_role("link", name="Usage").click()
    expect(page.locator(".bars").first).to_contain_text("140 out")
    page.go_back()
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No sessions yet")).to_be_visible()


def test_stored_text_stays_text_in_the_dashboard_and_an_export(sandbox, tab):
    tag = "<img src=x onerror=console.error(1)>"
    sandbox.config["models"]["m"]["model_id"] = tag
    sandbox.configure()
    sandbox.raw("--title", tag, f"{tag} [link](javascript:console.error(1)) ![](http://127.0.0.1:1/x.png) otter")
    sandbox.raw("-c", "CALL <img/src=x> {}")
    session, export = f"/sessions/{latest(sandbox)['id']}", sandbox.raw("sessions", "export", "last").strip()
    for path in [session, f"{session}/tree", "/stats", f"file://{export}", "/search"]:
        page = tab(path)
        if path == "/search":
            page.get_by_label("Search all history").fill("otter")
        expect(page.locator("main")).to_contain_text(tag)
        assert page.locator("img, a[href^=javascript]").count() == 0
