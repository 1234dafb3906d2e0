use std::process::Command;

use raw_sessions::*;
use serde_json::{Value, json};

use crate::support::{Fixture, noise};

/// The sessions that have all the words. It checks on the way that `read` agrees with every excerpt.
fn find(store: &Fixture, query: &SearchQuery) -> Vec<SessionMatch> {
    let found = store.search(&query.clone().exact(true)).unwrap().sessions;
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
    words_are_found_in(Message::assistant);
    words_are_found_in(|text| Message::tool_result(Call::new("1", "bash"), text));
}

/// Prose and output are indexed in different ways.
fn words_are_found_in(message: fn(String) -> Message) {
    let store = Fixture::new();
    let padding = "ünï 😀 ".repeat(100);
    for text in [
        "error: \x1b[1;31mUnpriced\x1b[0mHyssop \x1b[Ktill",
        "see src/pool.rs now",
        "C++ or a\"b",
        "this is NOT fine",
        "修改login服务端",
        "Café Straße",
        "the tests failed",
        "rs pool",
        "データベース接続",
        "เราแก้ปัญหาฐานข้อมูลแล้ว",
        "데이터베이스를 고쳤다",
        "с сервером всё хорошо",
        "पुस्तकालयों में",
        "ဒေတာဘေ့စ်ကိုပြင်ပြီး",
        "call parseHTTPHeaders(getURLs)",
        "0123456789abcdef0123456789abcdef01234567",
    ] {
        store.say(store.start("go"), [message(format!("{padding}{text} {padding}"))]);
    }
    for (query, expected) in [
        ("pool.rs", &["pool.rs"][..]),
        ("unpricedhyssop", &["Unpriced\x1b[0mHyssop"]),
        ("hyssop-till", &["Hyssop \x1b[Ktill"]),
        ("31mUnpriced", &[]),
        ("\"is not fine\"", &["is NOT fine"]),
        ("“the test” fail", &["the tests"]),
        ("\"fine is\"", &[]),
        ("C++", &["C"]),
        ("a\"b", &["a\"b"]),
        ("NOT", &["NOT"]),
        ("login", &["login"]),
        ("服务", &["服务"]),
        ("ﾃﾞｰﾀ", &["データ"]),
        ("cafe\u{301} STRASSE", &["Café"]),
        ("failing test", &["tests"]),
        ("务", &["务"]),
        ("端", &["端"]),
        ("改login服", &["改login服"]),
        ("ฐานข้อมูล", &["ฐานข้อมูล"]),
        ("데이터베이스", &["데이터베이스"]),
        ("Сервер", &["сервером"]),
        ("पुस्तकालय", &["पुस्तकालयों"]),
        ("ဒေတာဘေ့စ်", &["ဒေတာဘေ့စ်"]),
        ("parsehttpheaders", &["parseHTTPHeaders"]),
        ("http", &["HTTP"]),
        ("HTTP_header", &["HTTPHeaders"]),
        ("headers.get", &["Headers(get"]),
        ("urls", &["URLs"]),
        ("0123456789abcdef0123456789abcdef01234567", &["0123456789abcdef0123456789abcdef01234567"]),
        ("0123456789abcdef0123456789abcdef76543210", &[]),
        ("parse_headers", &[]),
        ("데이터베이슬", &[]),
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
fn a_word_is_marked_wherever_its_stem_differs_from_it() {
    let store = Fixture::new();
    let words =
        ["dying", "skies", "hoping", "possibility", "relational", "retries", "frequency", "résumé", "½"];
    store.start(words.map(|word| format!("{} {word}, ", "so ".repeat(200))).concat());
    for word in words {
        assert_eq!(marked(&store, word), [word]);
    }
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
    session.compact("summary", vec![Message::user("hidden")]).unwrap();
    session.attach("page", "hidden").unwrap();

    assert_eq!([marked(&store, "make"), marked(&store, "eclair")], [["make"], [r"\u00e9clair"]]);
    assert!(marked(&store, "hidden").is_empty());
}

#[test]
fn output_that_is_json_is_found_with_and_without_its_escapes() {
    let store = Fixture::new();
    let output = Message::tool_result(Call::new("1", "shell"), r#"{"output":"ok\nfailed caf\u00e9"}"#);
    store.say(store.start("go"), [output]);
    assert_eq!(["failed", "cafe", r"ok\nfailed"].map(|words| marked(&store, words).len()), [1; 3]);
}

#[test]
fn summaries_commands_and_reports_are_found_without_their_boilerplate() {
    let store = Fixture::new();
    let id = store.start("go");
    let notices = [
        "/plan move the ledger",
        "$ make\nborage failed",
        "<bash-stdout>#include <sorrel></bash-stdout>",
        "<task-notification>\n<result>wasabi</result>\n</task-notification>\nFull transcript available at: hidden",
        "<system-reminder>hidden</system-reminder>",
        "/usr/hidden is a path",
        "/hidden",
    ];
    store.say(id, notices.map(|text| Message::new(Role::Notice, text)));
    let summary =
        "This session is being continued from a previous conversation, now hidden.\nWe chose chervil.";
    store.resume(id).unwrap().compact(summary, Vec::new()).unwrap();

    for word in ["ledger", "borage", "sorrel", "wasabi", "chervil"] {
        assert_eq!(marked(&store, word), [word]);
    }
    assert!(["hidden", "stdout", "notification"].iter().all(|word| marked(&store, word).is_empty()));
}

#[test]
fn a_title_is_found_as_it_is_now_and_shows_the_first_prompt() {
    let store = Fixture::new();
    let id = store.start("first words");
    let found = |words| store.search(&SearchQuery::new(words, store.workspace.clone())).unwrap().sessions;
    store.rename(id, "Tamarind invoices").unwrap();
    let [only] = &found("invoice tamarind")[..] else { panic!() };
    assert_eq!((only.excerpts[0].text.as_str(), only.omitted_matches), ("first words", 0));
    assert_eq!(only.title_pieces().filter(|piece| piece.1).count(), 2);
    store.rename(id, "Other").unwrap();
    assert!(found("tamarind").is_empty());
}

#[test]
fn a_plan_is_titled_by_its_heading() {
    let store = Fixture::new();
    for (prompt, title) in [
        ("Implement the following plan:\n\n# Plan: Add a cache\n\n## Context\nIt is slow.", "Add a cache"),
        ("# Fix: lost locks\r\n### Cause", "Fix: lost locks"),
        ("Why does this fail:\n# a comment\nx = 1", "Why does this fail: # a comment x = 1"),
    ] {
        assert_eq!(store.session(store.start(prompt)).unwrap().title, title);
    }
}

#[test]
fn sql_can_search_and_match_a_regular_expression() {
    let on_disk = Fixture::new();
    for store in [Store::clone(&on_disk), Store::in_memory().unwrap()] {
        let ids = ["a loop", "error E0382 in the retry loop", "nothing"].map(|text| {
            let mut session = store.create(on_disk.workspace.clone()).unwrap();
            session.begin_turn(Message::user(text)).unwrap().finish(Outcome::Completed).unwrap();
            session.id()
        });
        let rows = |sql: &str| {
            let mut rows = Vec::new();
            let ran = store.query(&SqlQuery::new(sql), |_, values| {
                rows.push(Value::from(values));
                Ok(())
            });
            ran.map(|_| Value::from(rows)).map_err(|error| error.to_string())
        };
        let sql = "SELECT session, match, text FROM search('retry loop') JOIN messages USING (session, anchor) ORDER BY score DESC";
        let expected = json!([[ids[1], "all", "error E0382 in the retry loop"], [ids[0], "some", "a loop"]]);
        assert_eq!(rows(sql), Ok(expected));
        let sql = "SELECT word, count(*) FROM (SELECT 'loop' AS word UNION SELECT 'nothing'), search(word) GROUP BY 1";
        assert_eq!(rows(sql), Ok(json!([["loop", 2], ["nothing", 1]])));
        let sql = "SELECT session, NULL REGEXP 'a' FROM messages WHERE text REGEXP 'E\\d{4}'";
        assert_eq!(rows(sql), Ok(json!([[ids[1], null]])));

        for (sql, cause) in [
            ("SELECT * FROM search", "search needs its words"),
            ("SELECT * FROM search(' ')", "the query is empty"),
            ("SELECT * FROM search_prose_terms", "no such table"),
            ("SELECT 'a' REGEXP '('", "unclosed group"),
        ] {
            assert!(rows(sql).is_err_and(|error| error.contains(cause)), "{sql}: {:?}", rows(sql));
        }
    }
}

#[test]
fn a_delegated_run_is_found_and_read_under_its_parent() {
    let store = Fixture::new();
    let id = store.start("galangal");
    let mut child = store.resume(id).unwrap().delegate().unwrap();
    child.begin_turn(Message::user("look")).unwrap().finish(Outcome::Completed).unwrap();
    let mut grandchild = child.delegate().unwrap();
    grandchild.begin_turn(Message::user("galangal root")).unwrap().finish(Outcome::Completed).unwrap();

    let mut query = SearchQuery::new("galangal", store.workspace.clone());
    let [found] = &find(&store, &query)[..] else { panic!() };
    let runs = Vec::from_iter(found.excerpts.iter().map(|excerpt| excerpt.delegated_run));
    assert_eq!((found.session, runs), (id, vec![None, Some(grandchild.id())]));
    query.exclude = Some(id);
    assert_eq!(store.search(&query).unwrap().all().count(), 0);
}

#[test]
fn context_and_a_page_from_an_anchor_follow_the_branch_of_the_hit() {
    let store = Fixture::new();
    let id = store.start("one");
    let root = store.session(id).unwrap().active_leaf;
    store.say(id, ["two", "otter"].map(Message::user));
    store.say(id, ["four", "five", "six"].map(Message::user));
    store.resume(id).unwrap().checkout(root).unwrap();
    store.say(id, [Message::user("elsewhere")]);

    let mut query = SearchQuery::new("otter", store.workspace.clone());
    query.context = 2;
    let hit = find(&store, &query).remove(0).excerpts.remove(0);
    let texts = |excerpts: &[Excerpt]| Vec::from_iter(excerpts.iter().map(|excerpt| excerpt.text.clone()));
    assert_eq!([texts(&hit.before), texts(&hit.after)], [["one", "two"], ["four", "five"]]);
    query.context = 51;
    assert_eq!(store.search(&query).unwrap_err().kind(), ErrorKind::InvalidInput);

    let page = |at, before| {
        let mut query = HistoryQuery::default();
        (query.at, query.before, query.limit) = (at, before, 3);
        let page = store.history(id, &query).unwrap();
        (store.texts(page.items.iter().map(|item| &item.message)), page)
    };
    let (shown, there) = page(Some(hit.anchor), None);
    assert_eq!(shown, ["otter", "four", "five"]);
    assert_eq!(page(None, there.next_cursor).0, ["one", "two"]);
    let (shown, newer) = page(there.next_anchor, None);
    assert_eq!((shown, newer.next_anchor), (vec!["six".to_owned()], None));
}

#[test]
fn a_payload_is_searched_at_both_ends() {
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
