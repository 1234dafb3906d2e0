"""Every screen at both widths, light and dark, as axe-core judges it, and the page by keyboard alone.

With RAW_SCREENSHOTS naming a folder, a picture of each screen is left there.
"""

import os
from pathlib import Path

import pytest
from browsing import (
    DESKTOP,
    PHONE,
    Transcript,
    button,
    commit_all,
    expect_no_sideways_scroll,
    items,
    latest,
    prompt,
    send,
)
from playwright.sync_api import expect
from scripted_model import call

ANSWER = """`19.99 * 100.0` is just under 1999 as a float, and the cast **truncates** it. It now rounds first.

| Price | Before | After |
|---|---|---|
| 19.99 | 1998 | 1999 |

- [x] The test passes
- [ ] Keep prices in [whole cents](https://example.com/money) from the start"""
OTHERS = [
    ("2026-01-12", "/srv/shop", "claude-opus-4-1", "Add paging to the orders endpoint"),
    ("2026-01-29", "/srv/shop", "claude-sonnet-4-5", "Find the slow query in the nightly report"),
    ("2026-02-03", "/srv/website", "claude-haiku-4-5", "Make the menu usable by keyboard"),
    ("2026-02-17", "/srv/website", "claude-opus-4-1", "Explain the cache headers of the checkout"),
]


def write_history(sandbox):
    for date, folder, model, title in OTHERS:
        Transcript(sandbox, f"{date}T10:00:00", folder, model).user(title).assistant("Done.").turns(range(2)).save()
    path, shop = str(sandbox.work / "src/price.rs"), Transcript(sandbox)
    for asked in ["Run the tests", "Which of them are new?", "Update the fixtures", "Try it again"]:
        shop.user(asked).assistant("One test fails: `checkout::total`.")
    shop.user("Why does the checkout test fail by one cent?")
    shop.tool("Bash", "assertion failed: left 1998, right 1999", command="cargo test checkout")
    shop.tool(
        "Edit", "ok", file_path=path, old_string="(price * 100.0) as i64", new_string="(price * 100.0).round() as i64"
    )
    shop.assistant({"type": "thinking", "thinking": "Floats.", "signature": "s"}, ANSWER).save()


class Inspector:
    def __init__(self, page, size):
        self.page, self.size = page, size

    def look(self, name, shown):
        page = self.page
        expect(page.get_by_text(shown).locator("visible=true").first).to_be_visible()
        page.evaluate(Path(os.environ["AXE_CORE"]).read_text() + ";0")
        for scheme in ["light", "dark"]:
            page.emulate_media(color_scheme=scheme)
            violations = page.evaluate("axe.run()")["violations"]
            if name == "list" and self.size == PHONE:  # It is the list alone, with no main part.
                violations = [each for each in violations if each["impact"] in ("serious", "critical")]
            assert [(name, scheme, each["id"], each["nodes"][0]["html"]) for each in violations] == []
            if folder := os.environ.get("RAW_SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{self.size['width']}-{scheme}-{name}.png")
        expect_no_sideways_scroll(page)


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_axe_finds_no_violation_on_any_screen(sandbox, dashboard, script, size):
    write_history(sandbox)
    dashboard.expects_refusals = True
    page = dashboard.open("/", size)
    look = Inspector(page, size).look

    def visit(path, name, shown):
        page.goto(dashboard.base + path)
        look(name, shown)

    look("empty", "Import all of it")
    button(page, "Import all of it").click()
    look("imported", "5 sessions imported")
    session = f"/sessions/{latest(sandbox)['id']}"
    visit("/", "home", "Make the menu")
    visit("/sessions", "list", "Make the menu")
    visit("/import", "import", "Kept current")
    visit(session, "session", "truncates")
    items(page, "tool_call").last.locator("summary").click()
    look("diff", ".round()")
    for name, shown in [("Export", "every branch"), ("Model", "Server address"), ("Hand off", "a brief")]:
        button(page, name).click()
        if name == "Hand off":
            button(page, "claude-code").click()
        look(name.lower().replace(" ", "-"), shown)
        page.keyboard.press("Escape")
    send(page, "/help")
    look("help", "Commands and keys")
    for tab, shown in [("outline", "2 calls"), ("files", "1 change"), ("tree", "Check out")]:
        visit(f"{session}/{tab}", tab, shown)
    visit("/file?path=src/price.rs", "file", ".round()")
    (sandbox.work / "src").mkdir()
    (sandbox.work / "src/price.rs").write_text("// Cents.\n(price * 100.0).round() as i64\n")
    visit("/file?path=src/price.rs&tab=lines", "lines", "Agents wrote 1")
    visit("/file?path=src/price.rs&tab=versions", "versions", "1. edited")
    commit_all(sandbox, "Round the price")
    visit("/commit?name=HEAD", "commit", "Round the price")
    visit("/search?q=199[89]&mode=grep", "grep", "assertion failed")
    visit("/search?q=checkout test&source=claude", "search", "partial match")
    page.locator("a.excerpt").first.click()
    look("hit", "Transcript")
    visit("/search?since=2026-02", "filtered", "3 sessions")
    visit("/stats", "usage", "Over time")
    page.get_by_role("heading", name="Activity").evaluate("(heading) => heading.scrollIntoView()")
    look("activity", "Largest sessions")
    visit("/sessions/ffffffff", "unknown", "no such session")
    page.goto(f"{dashboard.base}/sessions/{sandbox.json('--all')['sessions'][1]['id']}")
    page.get_by_text("Choose one to go on").click()
    look("moving", "Move this session")

    sandbox.configure(tools=["bash", "delegate"], rules={"bash": "ask"})
    script += [
        [call("delegate", task="Count the files")],
        "Nine.",
        [call("bash", command="echo start\n\n\n\n\nsleep 600")],
    ]
    visit("/new", "new", "Directory")
    send(page, "Tidy up")
    expect(button(page, "Allow")).to_be_enabled()
    look("question", "May bash run this?")
    page.get_by_role("link", name="Sub-agent").click()
    look("run", "Parent session")
    page.go_back()
    button(page, "Allow").click()
    look("running", "Running bash")
    dashboard.stop()
    look("stopped", "has stopped")
    dashboard.start()
    visit("/", "locked", "token")


def test_the_page_works_by_keyboard_alone(sandbox, dashboard):
    write_history(sandbox)
    sandbox.raw("sessions", "import")
    sandbox.configure(rules={"bash": "ask"})
    page = dashboard.open()

    def tab_to(target, key="Tab"):
        expect(target).to_be_enabled()
        for _ in range(40):
            if target.evaluate("(target) => target === document.activeElement"):
                return
            page.keyboard.press(key)
        pytest.fail(f"{key} does not reach {target}")

    page.keyboard.press("/")
    page.keyboard.type("truncates")
    expect(page.locator("a.excerpt")).to_have_count(1)
    tab_to(page.locator("a.excerpt"), "ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".hit mark")).to_be_in_viewport()
    tab_to(prompt(page))
    page.keyboard.type('CALL bash {"command": "true"}\n')
    tab_to(button(page, "Allow"), "Shift+Tab")
    page.keyboard.press("Enter")
    expect(items(page, "assistant").last).to_contain_text("done")
    tab_to(page.get_by_role("navigation", name="Sessions").locator("[aria-current]"), "Shift+Tab")
    tab_to(page.get_by_role("link", name="Make the menu"), "ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".scroller")).to_be_focused()
    tab_to(button(page, "Unpin"), "Shift+Tab")
