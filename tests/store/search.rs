use std::process::Command;

use raw_sessions::*;

use crate::support::{Fixture, noise};

/// Searches, and checks on the way that `read` agrees with every excerpt.
fn find(store: &Fixture, query: &SearchQuery) -> Vec<SessionMatch> {
    let found = store.search(query).unwrap().sessions;
    for (session, excerpt) in
        found.iter().flat_map(|found| found.excerpts.iter().map(|excerpt| (found.session, excerpt)))
    {
        let chars = excerpt.text.chars().count();
        assert_eq!(store.read(session, excerpt.anchor, excerpt.start, chars).unwrap().text, excerpt.text);
        assert!(chars <= 320 && !excerpt.highlights.is_empty(), "{excerpt:?}");
    }
    found
}

/// The first highlighted text of each session that matches.
fn marked(store: &Fixture, words: &str) -> Vec<String> {
    let found = find(store, &SearchQuery::new(words, store.workspace.clone()));
    found.iter().map(|found| found.excerpts[0].pieces().find(|piece| piece.1).unwrap().0.to_owned()).collect()
}

#[test]
fn words_are_literal_stemmed_and_found_in_any_script() {
    let store = Fixture::new();
    let padding = "ünï 😀 ".repeat(100);
    for text in [
        "see src/pool.rs now",
        "C++ or a\"b",
        "this is NOT fine",
        "修改login服务端",
        "Café Straße",
        "the tests failed",
        "rs pool",
        "データベース接続",
    ] {
        store.start(format!("{padding}{text} {padding}"));
    }
    for (query, expected) in [
        ("pool.rs", &["pool.rs"][..]),
        ("C++", &["C"]),
        ("a\"b", &["a\"b"]),
        ("NOT", &["NOT"]),
        ("login", &["login"]),
        ("服务", &["服务"]),
        ("ﾃﾞｰﾀ", &["データ"]),
        ("cafe\u{301} STRASSE", &["Café"]),
        ("failing test", &["tests"]),
        ("务服", &[]),
        ("tests login", &[]),
        ("*", &[]),
        ("poo*", &[]),
        ("words: NEAR(a b) OR ^\"\0", &[]),
    ] {
        assert_eq!(marked(&store, query), expected, "{query}");
    }
    for refused in [" ", &"a".repeat(4097)] {
        assert!(store.search(&SearchQuery::new(refused, store.workspace.clone())).is_err());
    }
    assert!(marked(&store, &"a.".repeat(2048)).is_empty());
}

#[test]
fn calls_are_indexed_without_their_escapes_and_some_things_not_at_all() {
    let store = Fixture::new();
    let id = store.start("go");
    let mut answer = Message::assistant("answer");
    answer.reasoning.push(Reasoning::new("hidden"));
    let own = Call::new("2", "sessions");
    let call = Message::tool_call(Call::new("1", "bash"), r#"{"command":"cd\nmake \u00e9clair"}"#);
    store.say(
        id,
        [call, answer, Message::tool_call(own.clone(), "hidden"), Message::tool_result(own, "hidden")],
    );
    let mut session = store.resume(id).unwrap();
    session.compact("hidden", vec![Message::user("hidden")]).unwrap();
    session.attach("page", "hidden").unwrap();
    session.delegate().unwrap().begin_turn(Message::user("hidden")).unwrap();

    assert_eq!([marked(&store, "make"), marked(&store, "eclair")], [["make"], [r"\u00e9clair"]]);
    assert!(marked(&store, "hidden").is_empty());
}

#[test]
fn a_payload_is_searched_at_both_ends_and_across_its_parts() {
    let store = Fixture::new();
    let filler = |seed| noise(seed, 3 << 20) + " é ";
    let id = store.start(
        ["first ", &filler(1), "second ", &filler(2), "unseen ", &filler(3), &filler(4), "last one"].concat(),
    );
    assert_eq!(
        [marked(&store, "second"), marked(&store, "last-one"), marked(&store, "last first")],
        [["second"], ["last one"], ["first"]]
    );
    assert!(marked(&store, "unseen").is_empty() && marked(&store, "first absent").is_empty());
    store.delete(id, Unfinished::Refuse).unwrap();
    assert!(marked(&store, "first").is_empty());
}

#[test]
fn sessions_are_ranked_and_paged_with_two_excerpts_each() {
    let store = Fixture::new();
    let (strong, weak) = (store.start("otter otter"), store.start(format!("otter {}", "word ".repeat(50))));
    store.say(strong, ["an otter", "no", "otters again"].map(Message::user));
    let mut query = SearchQuery::new("otter", store.workspace.clone());
    query.limit = 1;
    let page = store.search(&query).unwrap();
    let first = &page.sessions[0];
    assert_eq!(
        (page.total_sessions, page.next_offset, first.session, first.omitted_matches),
        (2, Some(1), strong, 1)
    );
    assert_eq!(first.excerpts[0].text, "otter otter");
    query.offset = 1;
    let page = store.search(&query).unwrap();
    assert_eq!((page.next_offset, page.sessions[0].session), (None, weak));
}

#[test]
fn an_anchor_is_refused_for_other_content() {
    let store = Fixture::new();
    let (one, other) = (store.start("one"), store.start("other"));
    assert!(matches!(store.read(other, store.newest(one)[0].anchor, 0, 9), Err(Error::StaleAnchor { .. })));
    assert!(matches!(store.read(one, "9-00000000".parse().unwrap(), 0, 9), Err(Error::UnknownItem { .. })));
}

#[test]
#[ignore = "needs git"]
fn scopes_follow_real_worktrees_even_a_removed_one() {
    let store = Fixture::new();
    let root = store.root.path();
    let git = |line: &str| {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", root).current_dir(root);
        assert!(git.args(line.split(' ')).output().unwrap().status.success(), "{line}");
    };
    git("init main");
    git("init other");
    git("-C main -c user.name=t -c user.email=t@example.com commit --allow-empty -m first");
    git("-C main worktree add ../linked");
    git("-C main worktree add ../removed");
    std::fs::create_dir(root.join("linked/sub")).unwrap();
    let place = |name: &str| Workspace::at(root.join(name)).unwrap();
    let names = ["linked/sub", "removed", "main", "other", "."];
    for (length, name) in [40, 0, 5, 10, 20].into_iter().zip(names) {
        store
            .rename(store.start_in(&place(name), format!("otter {}", "word ".repeat(length))), name)
            .unwrap();
    }
    git("-C main worktree remove ../removed");

    let titles = |from, scope| {
        let mut query = SearchQuery::new("otter", place(from));
        query.scope = scope;
        find(&store, &query).into_iter().map(|found| found.title).collect::<Vec<_>>()
    };
    assert_eq!(titles("linked", Scope::Worktree), names[..1]);
    assert_eq!(titles("linked", Scope::Repo), names[..3]);
    assert_eq!(titles("linked", Scope::All), names);
    assert_eq!(titles("main", Scope::Repo), ["main", "removed", "linked/sub"]);
    assert_eq!(titles(".", Scope::Repo), ["."]);
}
