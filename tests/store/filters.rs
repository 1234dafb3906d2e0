//! Narrowing lists and searches, and sessions as their turns.

use raw_sessions::*;

use crate::support::{DAY, Fixture};

fn filter(change: impl FnOnce(&mut Filter)) -> Filter {
    let mut only = Filter::default();
    change(&mut only);
    only
}

fn listed(store: &Fixture, only: Filter) -> Vec<SessionId> {
    let mut query = ListQuery::default();
    query.only = only;
    store.list(&query).unwrap().sessions.iter().map(|session| session.id).collect()
}

fn excerpts(store: &Fixture, words: &str, only: Filter) -> Vec<String> {
    let mut query = SearchQuery::new(words, store.workspace.clone());
    query.only = only;
    store
        .search(&query)
        .unwrap()
        .all()
        .flat_map(|found| &found.excerpts)
        .map(|excerpt| excerpt.text.clone())
        .collect()
}

#[test]
fn a_period_keeps_the_sessions_and_the_messages_of_that_time() {
    let store = Fixture::new();
    let long = store.start("otter one");
    store.wait(2 * DAY);
    store.say(long, [Message::user("otter two")]);
    store.wait(2 * DAY);
    store.say(long, [Message::user("otter three")]);
    let late = store.start("late");
    let days = |first: i64, after: i64| {
        filter(|only| {
            (only.since, only.until) =
                [first, after].map(|day| Timestamp::from_second(1_800_000_000 + day * DAY).ok()).into()
        })
    };
    assert_eq!(
        [days(1, 2), days(1, 3), days(3, 9), days(5, 9)].map(|only| listed(&store, only)),
        [vec![], vec![long], vec![late, long], vec![]]
    );
    assert_eq!(excerpts(&store, "otter", days(1, 3)), ["otter two"]);
}

#[test]
fn what_a_delegated_run_did_counts_for_its_session_and_a_mention_is_no_touch() {
    let store = Fixture::new();
    let (worker, talker) = (store.start("go"), store.start("otter in a.txt with Bash and opus"));
    let mut child = store.resume(worker).unwrap().delegate().unwrap();
    let mut provenance = Provenance::of_agent("raw");
    (provenance.model, provenance.branch) = (Some("claude-Opus-4".into()), Some("fix".into()));
    child.set_provenance(provenance);
    let mut turn = child.begin_turn(Message::user("otter asked")).unwrap();
    let (read, bash) = (Call::new("1", "Read"), Call::new("2", "Bash"));
    turn.push(Message::tool_call(read.clone(), r#"{"file_path":"a.txt"}"#)).unwrap();
    turn.push(Message::tool_call(bash.clone(), "{}")).unwrap();
    turn.push_all([Message::tool_result(read, "otter read"), Message::tool_error(bash, "otter ran")])
        .unwrap();
    turn.finish(Outcome::Completed).unwrap();

    let by_tool = filter(|only| only.tool = Some("bash".into()));
    for only in [
        filter(|only| only.model = Some("opus".into())),
        filter(|only| only.branch = Some("fix".into())),
        filter(|only| only.file = Some(store.workspace.path().join("a.txt"))),
        by_tool.clone(),
    ] {
        assert_eq!(listed(&store, only.clone()), [worker], "{only:?}");
    }
    assert!(
        listed(&store, filter(|only| (only.branch, only.tool) = (Some("fix".into()), Some("Grep".into()))))
            .is_empty()
    );
    assert_eq!(
        ["RAW", "codex"].map(|name| listed(&store, filter(|only| only.source = Some(name.into())))),
        [vec![talker, worker], vec![]]
    );
    assert_eq!(excerpts(&store, "otter", by_tool), ["otter ran"]);
    assert_eq!(excerpts(&store, "otter", filter(|only| only.roles = vec![Role::ToolResult])), ["otter read"]);
}

#[test]
fn a_turn_starts_with_what_a_person_typed() {
    let store = Fixture::new();
    let notice = |text| Message::new(Role::Notice, text);
    let mut session = store.create(store.workspace.clone()).unwrap();
    session.begin_turn(notice("<env>injected</env>")).unwrap().finish(Outcome::Completed).unwrap();
    let id = session.id();
    drop(session);
    assert_eq!(store.session(id).unwrap().title, "injected");
    store.say(id, [Message::assistant("Hello there")]);
    assert_eq!(store.session(id).unwrap().title, "Hello there");

    store.call(id, "first", "write", r#"{"path":"a","content":""}"#, Role::ToolResult);
    store.say(
        id,
        [
            notice("/plan the rest"),
            notice("<reminder>hm</reminder>"),
            Message::user("queued"),
            Message::assistant("ok"),
        ],
    );
    let outline = store.outline(id).unwrap();
    let lines = outline
        .iter()
        .map(|turn| (turn.turn, turn.prompt.as_str(), turn.items, turn.tool_calls, turn.files.len()));
    assert_eq!(
        Vec::from_iter(lines),
        [(1, "first", 5, 1, 1), (2, "/plan the rest", 2, 0, 0), (3, "queued", 2, 0, 0)]
    );
    assert_eq!([id, store.fork(id, None).unwrap()].map(|id| store.session(id).unwrap().turns), [3; 2]);

    let texts = |turns| {
        Vec::from_iter(
            store.turns(id, turns).unwrap().map(|item| store.text(&item.unwrap().message.content).unwrap()),
        )
    };
    assert_eq!(
        [texts(2..=2), texts(3..=9)],
        [["/plan the rest", "<reminder>hm</reminder>"], ["queued", "ok"]]
    );
    assert!(matches!(store.turns(id, 4..=4).err(), Some(Error::UnknownTurn { turns: 3, .. })));
}

fn day(number: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + number * DAY).unwrap()
}

#[test]
fn a_period_finds_a_message_wherever_it_is_among_the_items() {
    let store = Fixture::new();
    let mut session = store.create(store.workspace.clone()).unwrap();
    let mut turn = session.begin_turn(Message::user("start")).unwrap();
    for (said_on, text) in
        [(-90, "january"), (-1, "june"), (-1, "june"), (-1, "june"), (-60, "otter in march")]
    {
        turn.push_at(Message::assistant(text), day(said_on)).unwrap();
    }
    let march = Filter::default().since(day(-70)).until(day(-50));
    assert_eq!(excerpts(&store, "otter", march.clone()), ["otter in march"]);
    assert_eq!(listed(&store, march).len(), 1);
    assert_eq!(listed(&store, Filter::default().since(day(-50)).until(day(-40))), []);
}

#[test]
fn the_messages_of_a_fork_are_as_old_as_they_were() {
    let store = Fixture::new();
    let original = store.start("otter");
    store.wait(3 * DAY);
    let fork = store.fork(original, None).unwrap();
    assert_eq!(excerpts(&store, "otter", Filter::default().since(day(2))), [""; 0]);
    assert_eq!(listed(&store, Filter::default().until(day(1))), [fork, original]);
    store.say(fork, [Message::user("otter again")]);
    assert_eq!(excerpts(&store, "otter", Filter::default().since(day(2))), ["otter again"]);
}

#[test]
fn a_source_is_one_agent_in_a_list_a_search_and_usage() {
    let store = Fixture::new();
    for source in ["raw", "raw-ts", "claude-code", "claude-ai", "copilot-cli"] {
        let mut session =
            store.create_with(SessionOptions::new(store.workspace.clone()).source(source)).unwrap();
        session.begin_turn(Message::user(format!("otter {source}"))).unwrap();
        session.record_usage("m", Usage::new(Some(1), Some(1), None)).unwrap();
    }
    for (asked, source) in
        [("raw", "raw"), ("Claude", "claude-code"), ("claude-ai", "claude-ai"), ("copilot", "copilot-cli")]
    {
        let only = Filter::default().source(asked);
        assert_eq!(listed(&store, only.clone()).len(), 1);
        assert_eq!(excerpts(&store, "otter", only.clone()), [format!("otter {source}")]);
        let usage = store.usage_report(&UsageQuery::new(UsageBy::Source).only(only)).unwrap();
        assert_eq!(Vec::from_iter(usage.into_keys()), [source]);
    }
}

#[test]
fn what_a_run_of_a_run_did_counts_for_the_session_at_the_top() {
    let store = Fixture::new();
    let id = store.start("top");
    let mut run = store.resume(id).unwrap().delegate().unwrap();
    run.begin_turn(Message::user("middle")).unwrap();
    store.wait(2 * DAY);
    let mut inner = run.delegate().unwrap();
    inner
        .begin_turn(Message::user("otter"))
        .unwrap()
        .push(Message::tool_call(Call::new("1", "grep"), "{}"))
        .unwrap();
    inner.record_usage("m", Usage::new(Some(1), Some(1), None)).unwrap();

    assert_eq!(store.root_of(inner.id()).unwrap(), id);
    assert_eq!(listed(&store, Filter::default().tool("grep").since(day(1))), [id]);
    let usage = store.usage_report(&UsageQuery::new(UsageBy::Session)).unwrap();
    assert_eq!(Vec::from_iter(usage.into_keys()), [id.to_string()]);
}

#[test]
fn a_list_has_just_the_sessions_that_its_scope_includes() {
    let store = Fixture::new();
    let folder = |name: &str| {
        let path = store.root.path().join(name);
        std::fs::create_dir_all(&path).unwrap();
        path
    };
    let write = |name: &str, file: &str, text: &str| std::fs::write(folder(name).join(file), text).unwrap();
    let mut workspaces =
        Vec::from_iter(["app", "app/early", "apple"].map(|name| Workspace::at(folder(name)).unwrap()));
    write("app/.git", "HEAD", "ref: refs/heads/main");
    write("app/inner/.git", "HEAD", "ref: refs/heads/main");
    write("app/.git/worktrees/fix", "HEAD", "ref: refs/heads/fix");
    write("app/.git/worktrees/fix", "commondir", "../..");
    write("fix", ".git", "gitdir: ../app/.git/worktrees/fix");
    workspaces
        .extend(["app", "app/src", "app/inner", "fix"].map(|name| Workspace::at(folder(name)).unwrap()));
    let ids = Vec::from_iter(workspaces.iter().map(|workspace| store.start_in(workspace, "go")));

    for here in &workspaces {
        for scope in [Scope::Directory, Scope::Worktree, Scope::Repo, Scope::All] {
            let page = store.list(&ListQuery::default().workspace(here.clone()).scope(scope)).unwrap();
            let included = ids.iter().zip(&workspaces).rev().filter(|(_, there)| scope.includes(here, there));
            assert!(
                page.sessions.iter().map(|session| &session.id).eq(included.map(|(id, _)| id)),
                "{scope:?} {here:?}"
            );
        }
    }
}
