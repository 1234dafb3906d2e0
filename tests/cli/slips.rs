//! Words that are meant as a command never start a model.

use crate::support::*;

#[test]
fn four_commands_run_without_the_word_sessions() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    sandbox.echo(&[], "jitter");
    for command in
        [&["search", "jitter"][..], &["show", "last"], &["blame", "a.rs", "--json"], &["usage", "--json"]]
    {
        let (short, long) = (sandbox.raw(command).ok(), sandbox.raw(&[&["sessions"], command].concat()).ok());
        assert_eq!((&short.out, short.out.is_empty()), (&long.out, false));
    }
    assert!(sandbox.raw(&["search", "--help"]).ok().out.contains("raw sessions search"));
    assert!(model.requests().is_empty());
}

#[test]
#[cfg_attr(windows, ignore = "needs a Unix terminal")]
fn any_other_slip_is_refused_in_a_script_as_on_a_terminal() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    for (words, way_out) in [
        ("files", "raw sessions files"),
        ("sync", "raw sessions sync"),
        ("delete last", "raw sessions delete last"),
        ("handoff last codex", "raw sessions handoff last"),
        ("sync all", "raw sessions sync all"),
        ("export last html", "raw sessions export last"),
        ("Search jitter", "raw sessions search jitter"),
        ("serach jitter", "raw sessions search jitter"),
        ("--title x search jitter", "raw sessions search jitter"),
        ("show me around", "put them in quotes"),
        ("doctor the tests", "put them in quotes"),
    ] {
        let words = Vec::from_iter(words.split(' '));
        sandbox.raw(&words).fails(2, &[way_out]);
        assert_eq!(Terminal::start(&sandbox.command(&words)).sees(way_out).ends(), 2);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn quotes_two_dashes_or_a_sentence_give_a_task() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    for (words, task) in [
        (&["search jitter"][..], "search jitter"),
        (&["delete last"], "delete last"),
        (&["--", "search", "jitter"], "search jitter"),
        (&["slow", "down"], "slow down"),
        (&["move", "secrets", "to", "the", "vault"], "move secrets to the vault"),
    ] {
        sandbox.raw(words).ok();
        assert_eq!(sandbox.history("last")[0], format!("user: {task}"));
    }
}
