//! Ranking by some of the words, and guessing at those that occur nowhere.

use raw_sessions::*;

use crate::support::{DAY, Fixture};

fn ask(store: &Fixture, words: &str) -> SearchPage {
    store.search(&SearchQuery::new(words, store.workspace.clone())).unwrap()
}

fn ids<'a>(found: impl IntoIterator<Item = &'a SessionMatch>) -> Vec<SessionId> {
    found.into_iter().map(|found| found.session).collect()
}

fn with_output(store: &Fixture, outputs: impl IntoIterator<Item = String>) -> SessionId {
    let id = store.start("run it");
    store.say(id, outputs.into_iter().map(|output| Message::tool_result(Call::new("1", "bash"), output)));
    id
}

#[test]
fn one_list_has_the_sessions_with_all_the_words_and_those_with_some() {
    let store = Fixture::new();
    let texts = ["drop the retry loop", "the retry loop stays", "a loop", "when did we eat the cake?"];
    let [all, most, one, _] = texts.map(|text| store.start(text));
    let query = SearchQuery::new("drop the retry loop", store.workspace.clone());
    let page = |limit, offset| {
        let page = store.search(&query.clone().limit(limit).offset(offset)).unwrap();
        assert_eq!(
            (page.total_sessions, page.next_offset),
            (3, (limit + offset < 3).then_some(limit + offset))
        );
        Vec::from_iter(page.all().map(|found| (found.session, found.matched)))
    };
    let whole = [(all, Matched::All), (most, Matched::Some), (one, Matched::Some)];
    assert_eq!(page(5, 0), whole);
    assert_eq!([page(1, 0), page(1, 1), page(2, 2)].concat(), whole);

    let asked = ask(&store, "when did we decide to drop the retry loop?");
    assert_eq!(ids(asked.all()), [all, most, one]);
    let marked = asked.sessions[0].excerpts[0].pieces().filter(|piece| piece.1).map(|piece| piece.0);
    assert_eq!(Vec::from_iter(marked), ["drop", "retry", "loop"]);
    let exact = store.search(&query.exact(true)).unwrap();
    assert_eq!((exact.total_sessions, ids(&exact.sessions)), (1, vec![all]));
}

#[test]
fn a_summary_that_happens_to_have_every_word_does_not_lead() {
    let store = Fixture::new();
    let about = store.start("The installer message should be nicer for newcomers");
    let other = store.start("hello");
    let topics = "made it so. the message queue. an installer. nicer logs. newcomers welcome. ";
    let summary = topics.replace('.', &". Other matters come up here".repeat(30));
    store.resume(other).unwrap().compact(summary, Vec::new()).unwrap();
    let page = ask(&store, "made the installer message nicer for newcomers");
    assert_eq!(ids(page.all()), [about, other]);
}

#[test]
fn a_name_a_code_or_a_pasted_message_finds_its_exact_match_first_even_in_output() {
    for (query, output) in [
        ("ENT-221", "on branch ent-221"),
        ("why does the build fail with E0382", "error[E0382]: borrow of moved value"),
        ("where was retry_limit changed for the build", "retry_limit = 3"),
        ("7dd74ae", "commit 7dd74ae"),
        ("failed to change the build limit", "fatal: failed to change the build limit"),
    ] {
        let store = Fixture::new();
        let exact = with_output(&store, [output.to_owned()]);
        with_output(&store, ["221 ent limit retry to the change failed build".to_owned()]);
        store.start("The build fails: change its retry count, and the limit. See ent 3 and item 221.");
        assert_eq!(ids(ask(&store, query).all())[0], exact, "{query}");
    }
}

#[test]
fn a_phrase_in_quotes_is_required_and_the_other_words_are_not() {
    let store = Fixture::new();
    let both = store.start("the retry loop of the mailer");
    let in_output = with_output(&store, ["a loop to retry".to_owned(), "retry loop".to_owned()]);
    with_output(&store, ["a loop to retry".to_owned()]);
    store.start("retry the mailer in a loop");
    let page = ask(&store, "mailer \"retry loop\"");
    let found = Vec::from_iter(page.all().map(|found| (found.session, found.matched, found.excerpts.len())));
    assert_eq!(
        (page.total_sessions, found),
        (2, vec![(both, Matched::All, 1), (in_output, Matched::Some, 1)])
    );
}

#[test]
fn a_fork_is_listed_under_its_original_unless_its_own_turns_match() {
    let store = Fixture::new();
    let original = store.start("the otter sleeps");
    store.rename(original, "Tamarind").unwrap();
    let twin = store.start("the otter sleeps");
    let fork = store.fork(original, None).unwrap();
    store.say(fork, [Message::user("a badger wakes")]);

    let found = |words| {
        let mut found =
            Vec::from_iter(ask(&store, words).all().map(|found| (found.session, found.copies.clone())));
        found.sort_by_key(|&(id, _)| id != original);
        found
    };
    assert_eq!(found("otter"), [(original, vec![fork]), (twin, vec![])]);
    assert_eq!(found("tamarind"), [(original, vec![fork])]);
    assert_eq!(found("badger"), [(fork, vec![])]);
    let exact = SearchQuery::new("otter", store.workspace.clone()).exact(true);
    assert_eq!(store.search(&exact).unwrap().total_sessions, 3);
    store.delete(original, Unfinished::Refuse).unwrap();
    assert_eq!(found("tamarind"), [(fork, vec![])]);
}

#[test]
fn a_word_that_is_common_in_output_still_finds_it() {
    let store = Fixture::new();
    let id = with_output(&store, (0..2100).map(|_| "warning".to_owned()));
    for words in ["warning", "which warning about the walrus came twice"] {
        let page = ask(&store, words);
        assert_eq!((ids(page.all()), page.sessions[0].omitted_matches), (vec![id], 2098), "{words}");
    }
}

#[test]
fn no_log_outranks_the_prompt_or_answer_that_is_about_the_subject() {
    let store = Fixture::new();
    let padding = "Some other matters come up at length here. ".repeat(150);
    let about = store.start(format!("{padding} The retry loop can go. {padding}"));
    store.say(about, (0..200).map(|n| Message::user(format!("step {n}"))));
    let log = || "decided: retry loop dropped\n".repeat(2000);
    with_output(&store, [log()]);
    with_output(&store, std::iter::repeat_with(log).take(30));
    store.start(format!("What is this?\n{}", log()));

    for words in ["retry", "retry loop", "why did we decide to drop the retry loop?"] {
        let found = ids(ask(&store, words).all());
        assert_eq!((found.len(), found[0]), (4, about), "{words}");
    }
}

#[test]
fn nearness_titles_and_irregular_forms_each_decide_between_equals() {
    let winner = |question, better: &dyn Fn(&Fixture) -> SessionId, worse: &[&str]| {
        let store = Fixture::new();
        let (better, other) = (better(&store), store.start("hello"));
        store.say(other, worse.iter().map(|&text| Message::user(text)));
        assert_eq!(ids(ask(&store, question).all()), [better, other], "{question}");
    };
    let saying = |texts: &'static [&str]| {
        move |store: &Fixture| {
            let id = store.start("hello");
            store.say(id, texts.iter().map(|&text| Message::user(text)));
            id
        }
    };
    let apart = "connection was made but then somebody refused";
    winner("connection refused", &saying(&["connection refused was made but then somebody"]), &[apart]);
    winner("what broke the mailer?", &saying(&["breaking the mailer"]), &["fixing the mailer"]);
    let titled = |store: &Fixture| {
        let id = saying(&["the mailer"])(store);
        store.rename(id, "Cardamom").map(|()| id).unwrap()
    };
    winner("is the cardamom mailer green?", &titled, &["the mailer"]);
}

#[test]
fn a_date_in_the_question_prefers_the_sessions_of_that_time() {
    let store = Fixture::new();
    store.set_retention(Retention::Never).unwrap();
    // The fixture starts on 15 January 2027.
    let [january, february, last_week, yesterday] = [31, 40, 7, 1].map(|days| {
        let id = store.start("deploy the shop");
        store.wait(days * DAY);
        id
    });
    store.start("deploy the shop");
    for (when, expected) in [
        ("on 2027-01-15", january),
        ("in January", january),
        ("on the 14th of Feb", february),
        ("February 16, 2027", february),
        ("last week", last_week),
        ("yesterday", yesterday),
    ] {
        assert_eq!(ids(ask(&store, &format!("what did we deploy {when}?")).all())[0], expected, "{when}");
    }
}

#[test]
fn a_word_that_occurs_nowhere_is_tried_as_a_prefix_and_as_a_near_spelling() {
    let store = Fixture::new();
    let id =
        store.start("Retry the migration of the Kubernetes configuration at 7dd74ae, running a neat сервер");
    store.rename(id, "Tamarind").unwrap();
    store.start("a cat");
    store.start("a catalogue");
    let elsewhere = tempfile::tempdir().unwrap();
    store.start_in(&Workspace::at(&elsewhere).unwrap(), "private passphrase");

    for (word, searched) in [
        ("kube", "kube*"),
        ("7dd7", "7dd7*"),
        ("tamar", "tamar*"),
        ("tamarnid", "tamarind"),
        ("configurat", "configuration"),
        ("Migartion", "migration"),
        ("cubernetes", "kubernetes"),
        ("retyr", "retry"),
        ("runnin", "running"),
        ("сирвер", "сервер"),
    ] {
        let page = ask(&store, word);
        let corrections = Vec::from_iter(page.corrections.iter().map(|it| (&*it.word, &*it.searched)));
        assert_eq!(
            (page.sessions[0].matched, ids(page.all()), corrections),
            (Matched::Some, vec![id], vec![(word, searched)])
        );
    }
    for word in ["negative", "7dd74af", "passphrse", "passph", "zzzz"] {
        let page = ask(&store, word);
        assert!(page.all().count() == 0 && page.corrections.is_empty(), "{word}: {page:?}");
    }
    assert_eq!(ask(&store, "cat").all().count(), 1);
    let mut query = SearchQuery::new("kube", store.workspace.clone());
    query.exact = true;
    assert!(store.search(&query).unwrap().corrections.is_empty());
}

#[test]
fn a_word_with_something_attached_is_found_even_where_the_bare_word_occurs() {
    for (word, attached) in [
        ("dosya", "Dosyaları sildik"),
        ("घर", "घरों में"),
        ("код", "без кода"),
        ("خادم", "تحديث الخادم"),
        ("מסד", "ובמסד"),
    ] {
        let store = Fixture::new();
        let (bare, other) = (store.start(word), store.start(attached));
        let page = ask(&store, word);
        assert_eq!(ids(&page.sessions), [bare, other], "{word}");
    }
}
