use raw_sessions::{Call, Image, Message, Reasoning, Usage};

use crate::support::*;

fn export(sandbox: &Sandbox, id: &str, flags: &[&str]) -> String {
    sandbox.raw(&[&["sessions", "export", id, "--output", "-"], flags].concat()).ok().out
}

#[test]
fn a_tree_comes_back_whole_in_another_store() {
    let sandbox = Sandbox::new();
    let mut answer = Message::assistant(b"\xff\x00".repeat(700_001));
    answer.reasoning.push(Reasoning::new("é".repeat(40_000)));
    answer.images.push(Image::new("image/png", &b"\x89PNG"[..]));
    let id = sandbox.save([Message::user("root"), answer]);
    let store = sandbox.store();
    let mut session = store.resume(id).unwrap();
    session.begin_turn(Message::user("interrupted")).unwrap();
    session.checkout("n1".parse().unwrap()).unwrap();
    session.compact("gist", session.context().unwrap()).unwrap();
    session.attach("page", "text").unwrap();
    session.record_usage("m", Usage::new(Some(1), None, None)).unwrap();
    session.delegate().unwrap().begin_turn(Message::user("child")).unwrap();
    drop(session);

    for id in [id, store.fork(id, None).unwrap()].map(|id| id.to_string()) {
        let (document, other) = (export(&sandbox, &id, &["--tree"]), Sandbox::new());
        let path = other.write("session.json", format!("\u{feff}{}", document.replace('\n', "\r\n")));
        let import = || other.import(&[path.to_str().unwrap(), "--force"]);
        assert_eq!([import(), import()], [[1, 0, 0], [0, 0, 1]]);
        assert!(export(&other, &id, &["--tree"]) == document && other.items(&id) == sandbox.items(&id));
        assert!(
            other.store().context(id.parse().unwrap(), None).unwrap()
                == store.context(id.parse().unwrap(), None).unwrap()
        );

        let third = Sandbox::new();
        let cut = third.write("cut.json", &document.as_bytes()[..document.len() - 20]);
        third.raw(&["sessions", "import", cut.to_str().unwrap()]).fails(1, &["not a whole export"]);
        assert!(third.listed().is_empty());
    }
}

#[test]
fn stored_text_stays_text_in_a_page_and_in_markdown() {
    let sandbox = Sandbox::new();
    let tag = "\"><script>alert(1)</script>";
    let markdown = format!(
        "**bold** [a](javascript:alert(1)) ![b](https://example.com/b.png) <img src=x>\x1b[31m\n\n{tag}\n\n<div>\n![c](https://example.com/c.png)\n\n```\nopen"
    );
    let mut prompt = Message::user(markdown.as_str());
    prompt.images.push(Image::new(tag, "<svg onload=alert(1)>"));
    sandbox.save([
        prompt,
        Message::assistant(markdown),
        Message::tool_call(Call::new(tag, tag), tag),
        Message::tool_result(Call::new(tag, tag), format!("```\n{tag}")),
    ]);
    sandbox.raw(&["sessions", "rename", "last", tag]).ok();

    let mut rendered = String::new();
    pulldown_cmark::html::push_html(
        &mut rendered,
        pulldown_cmark::Parser::new(&export(&sandbox, "last", &["--format", "markdown"])),
    );
    assert_eq!(rendered.matches("<h3>").count(), 3);
    let page = export(&sandbox, "last", &[]);
    assert!(page.contains("default-src 'none'") && page.contains("</strong> [a](javascript:alert(1)) <a "));
    for html in [page, rendered] {
        assert!(html.contains("<strong>bold</strong>") && html.contains("&lt;script&gt;"));
        assert!(
            !["<script", "<img", "<svg", "\"javascript:", "\x1b"].iter().any(|live| html.contains(live)),
            "{html}"
        );
    }
}

#[test]
fn markdown_shows_a_prompt_as_it_was_typed() {
    use pulldown_cmark::{Event, Options, Parser};

    let plain = "Why doesn't 2 + 2 work?";
    for typed in [
        plain,
        "src/__init__.py",
        "rm *.o a/*.o",
        "[ERROR]: refused",
        "- a\n+ b",
        "a\n  b",
        "&lt; \\* ~~x~~",
        "```",
    ] {
        let sandbox = Sandbox::new();
        sandbox.save([Message::user(typed), Message::assistant("after")]);
        let markdown = export(&sandbox, "last", &["--format", "markdown"]);
        let (_, body) = markdown.split_once("## you\n").unwrap();
        let texts = Parser::new_ext(body, Options::ENABLE_STRIKETHROUGH)
            .filter_map(|event| if let Event::Text(text) = event { Some(text.into_string()) } else { None });
        assert_eq!(
            String::from_iter(texts).replace("\nassistant", "assistant"),
            format!("{typed}assistantafter")
        );
        assert_eq!(body.contains("```"), typed != plain);
    }
}

#[test]
fn a_delegated_run_follows_the_call_with_its_task() {
    let sandbox = Sandbox::new();
    let calls = ["otters", "voles"]
        .map(|task| Message::tool_call(Call::new(task, "Task"), format!(r#"{{"prompt":"count {task}"}}"#)));
    let id = sandbox.save([Message::user("survey")].into_iter().chain(calls));
    let mut session = sandbox.store().resume(id).unwrap();
    for task in ["voles", "otters"] {
        session.delegate().unwrap().begin_turn(Message::user(format!("count {task}"))).unwrap();
    }
    session.begin_turn(Message::user("later")).unwrap();
    let headings = |flags: &[&str]| {
        let markdown = export(&sandbox, &id.to_string(), &[&["--format", "markdown"], flags].concat());
        Vec::from_iter(markdown.lines().filter(|line| line.starts_with("##") || line.starts_with("prompt")))
            .join("|")
    };
    let run = |task| format!("### Task|prompt: count {task}|### sub-agent: count {task}|#### task");
    assert_eq!(headings(&[]), format!("## you|{}|{}|## you", run("otters"), run("voles")));
    assert_eq!(headings(&["--turns", "2"]), "## you");
}

#[test]
fn a_part_is_refused_as_one_by_import() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("one")]);
    sandbox.raw(&["sessions", "export", "last", "--turns", "1", "--output", "part.json"]).ok();
    sandbox.raw(&["sessions", "import", "part.json"]).fails(1, &["a part of a session"]);
}

#[test]
#[cfg(unix)] // Windows has no modes.
fn a_file_is_private_safely_named_and_never_replaced_unasked() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::new();
    sandbox.save([Message::user("../../x \x1b[?1000h")]);
    let path = std::path::PathBuf::from(sandbox.raw(&["sessions", "export", "last"]).ok().out.trim());
    assert!(
        path.parent() == Some(&sandbox.state().join("exports"))
            && path.to_str().unwrap().ends_with("-x.html")
    );
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let taken = sandbox.write("work/out.md", "mine");
    sandbox.raw(&["sessions", "export", "last", "--output", "out.md"]).fails(1, &["exists", "--force"]);
    sandbox.raw(&["sessions", "export", "last", "--output", "out.pdf"]).fails(2, &["--format"]);
    sandbox.raw(&["sessions", "export", "last", "--output", "out.md", "--force"]).ok();
    assert!(std::fs::read_to_string(taken).unwrap().starts_with("# ../../x"));
}

#[test]
fn a_missing_payload_is_marked_in_every_format() {
    let sandbox = Sandbox::new();
    sandbox.save([Message::user("x".repeat(40_000)), Message::assistant("after")]);
    std::fs::remove_dir_all(sandbox.state().join("payloads")).unwrap();
    for format in ["html", "markdown", "json"] {
        let exported = export(&sandbox, "last", &["--format", format]);
        assert!(exported.contains("missing from the store") && exported.contains("after"));
    }
}

#[test]
fn a_part_has_no_output_in_any_form_and_no_prompt_from_outside_it() {
    let sandbox = Sandbox::new();
    let transcript = LiveTranscript::new(&sandbox, "work");
    transcript.turn(&sandbox, "embarrassing opener", "ok");
    for text in [
        "<bash-input>cat .env</bash-input>",
        "<bash-stdout>DB=hunter2</bash-stdout><bash-stderr></bash-stderr>",
        "<task-notification><result>hunter2 in the background</result></task-notification>",
    ] {
        transcript.say(&sandbox, "user", text);
    }
    transcript.turn(&sandbox, "the last prompt", "ok");
    sandbox.import(&[]);
    for format in ["html", "md", "json"] {
        let export = |option| {
            sandbox.raw(&["sessions", "export", "last", "--format", format, "-o", "-", option]).ok().out
        };
        let quiet = export("--no-tool-output");
        assert!(quiet.contains("cat .env") && !quiet.contains("hunter2"), "{quiet}");
        let end = export("--turns=3");
        assert!(end.contains("the last prompt") && !end.contains("embarrassing"), "{end}");
    }
    assert!(
        sandbox.json(&["export", "last", "--turns=3"])["path"]
            .as_str()
            .unwrap()
            .ends_with("the-last-prompt.html")
    );
}

#[test]
fn no_two_messages_and_no_viewer_can_turn_markdown_into_an_image_or_a_tag() {
    use pulldown_cmark::{Event, Options, Parser, Tag};

    let sandbox = Sandbox::new();
    let mut thinking = Message::assistant("a|b\n-|-\n`x | <img src=u> `");
    thinking.reasoning.push(raw_sessions::Reasoning::new("\t<img src=u>"));
    let [use_of_it, definition] = ["![x][r]", "[r]: https://example.com/t.png"].map(Message::assistant);
    sandbox.save([Message::user("go"), use_of_it, thinking, definition]);
    let markdown = export(&sandbox, "last", &["--format", "markdown"]);
    let is_active = |event: &Event| {
        matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }))
    };
    for options in [Options::empty(), Options::ENABLE_TABLES] {
        assert_eq!(Parser::new_ext(&markdown, options).find(is_active), None, "{markdown}");
    }
}
