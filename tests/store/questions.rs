//! Related sessions: ranking by some of the words, and guessing at those that occur nowhere.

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
fn related_sessions_fill_the_page_and_leave_the_totals_exact() {
    let store = Fixture::new();
    let texts = ["drop the retry loop", "the retry loop stays", "a loop", "when did we eat the cake?"];
    let [all, most, one, _] = texts.map(|text| store.start(text));
    let mut query = SearchQuery::new("drop the retry loop", store.workspace.clone());
    let mut page = |limit, offset| {
        (query.limit, query.offset) = (limit, offset);
        let page = store.search(&query).unwrap();
        assert_eq!((page.total_sessions, page.next_offset), (1, None));
        assert_eq!(page.next_related_offset, (limit + offset < 3).then_some(limit + offset));
        (ids(&page.sessions), ids(&page.related.unwrap()))
    };
    assert_eq!(page(5, 0), (vec![all], vec![most, one]));
    assert_eq!(
        [page(1, 0), page(2, 0), page(2, 2)],
        [(vec![all], vec![]), (vec![all], vec![most]), (vec![], vec![one])]
    );

    let asked = ask(&store, "when did we decide to drop the retry loop?");
    assert_eq!((asked.total_sessions, ids(asked.all())), (0, vec![all, most, one]));
    let marked =
        asked.all().next().unwrap().excerpts[0].pieces().filter(|piece| piece.1).map(|piece| piece.0);
    assert_eq!(Vec::from_iter(marked), ["drop", "retry", "loop"]);
    (query.exact, query.offset) = (true, 0);
    let exact = store.search(&query).unwrap();
    assert!(exact.related.is_none() && ids(&exact.sessions) == [all]);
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
fn nearness_neighbours_titles_and_irregular_forms_each_decide_between_equals() {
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
    winner("which cache port?", &saying(&["the cache", "its port", "ok"]), &["the cache", "ok", "its port"]);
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
            (page.total_sessions, ids(page.all()), corrections),
            (0, vec![id], vec![(word, searched)])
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
fn a_word_with_something_attached_is_related_even_where_the_bare_word_occurs() {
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
        assert_eq!((ids(&page.sessions), ids(&page.related.unwrap())), (vec![bare], vec![other]), "{word}");
    }
}
