//! A whole session with a hosted provider. It costs a few cents, so only a maintainer runs it:
//!
//! ```sh
//! RAW_HOSTED_MODEL=openai/gpt-6-sol RAW_HOSTED_KEY=… cargo test --test cli paid -- --ignored
//! ```

use crate::support::*;

/// Reads a file with a tool, continues, compacts and continues. `before` sees each step's number first.
fn use_a_tool_continue_and_compact(flags: &[&str], key: (&str, &str), before: impl Fn(usize)) {
    let sandbox = Sandbox::new();
    sandbox.write("work/note.txt", "The code word is marzipan.\n");
    // An agent must name a model, which `flags` then replaces.
    sandbox.use_server(OPENAI, "http://unused.invalid");
    sandbox.set("agents.a.tools", vec!["read_file"]);
    sandbox.set("agents.a.compact.keep_recent_turns", 0);
    let question = "What was the code word? Use no tool.";
    let steps: [&[&str]; 3] =
        [&["Read note.txt, and tell me the code word."], &["-c", question], &["-c", "--compact", question]];
    for (step, args) in steps.into_iter().enumerate() {
        before(step);
        let ran = Ran::from(sandbox.command(&[flags, args].concat()).env(key.0, key.1).spawn().unwrap()).ok();
        assert!(ran.out.to_lowercase().contains("marzipan"), "{}", ran.out);
        assert!(!ran.err.contains("was rejected"), "{}", ran.err);
    }
    let history = sandbox.history("last");
    for start in ["tool_result: ", "compaction: "] {
        assert!(
            history.iter().any(|item| item.starts_with(start) && item.contains("marzipan")),
            "{history:?}"
        );
    }
}

#[test]
#[ignore = "needs a key, and is left out of .ci/run"]
fn a_session_with_a_paid_provider() {
    let [model, key] = ["RAW_HOSTED_MODEL", "RAW_HOSTED_KEY"].map(|name| std::env::var(name).expect(name));
    let variable = format!("{}_API_KEY", model.split('/').next().unwrap().to_uppercase());
    use_a_tool_continue_and_compact(&["--model", &model], (&variable, &key), |_| ());
}

#[test]
fn the_same_session_with_a_mock() {
    let model = Model::start();
    let say = |piece| model.queue(Canned::answer(ANTHROPIC, &[Piece::Thinking("hm", "s"), piece], End::Done));
    let flags = ["--model", "anthropic/claude-opus-5", "--base-url", &model.url];
    use_a_tool_continue_and_compact(&flags, ("ANTHROPIC_API_KEY", "made-up"), |step| {
        match step {
            0 => say(Piece::Call("read_file", r#"{"path": "note.txt"}"#)),
            2 => say(Piece::Text("The note said marzipan.")),
            _ => {}
        }
        say(Piece::Text("It is marzipan."));
    });
}
