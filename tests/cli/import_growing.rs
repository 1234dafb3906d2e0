//! A transcript that is read again and again as it grows gives what one read of all of it would.

use std::io::Write;

use raw_sessions::import::{self, ImportOptions, ImportReport};
use raw_sessions::{Store, UsageBy};
use serde_json::json;

use crate::support::*;

fn import(store: &Store, path: &std::path::Path) -> ImportReport {
    let mut options = ImportOptions::default();
    options.paths.push(path.to_owned());
    import::import(store, &options, |_| {})
        .inspect(|report| assert!(report.failed.is_empty(), "{report:?}"))
        .unwrap()
}

/// All that a person or a model can see of the session. Numbers may differ, so none is in it.
fn seen(store: &Store) -> Vec<String> {
    let (id, text) = (ID.parse().unwrap(), |content| store.text_range(content, 0, 5000).unwrap());
    let (tree, context) = (store.tree(id).unwrap(), store.context(id, None).unwrap());
    let items: Vec<_> = store.items(id, None).unwrap().map(Result::unwrap).collect();
    let mut seen =
        vec![store.session(id).unwrap().title, format!("{} {}", tree.branch_count, tree.nodes.len())];
    seen.push(format!(
        "{:?} {:?}",
        store.usage_report(&raw_sessions::UsageQuery::new(UsageBy::Model)).unwrap(),
        store.verify(|_, _| {}).unwrap().faults
    ));
    seen.extend(items.iter().map(|item| {
        let raw_sessions::Item { message, created_at, provenance, .. } = item;
        let facts = (message.role, &message.call, message.reasoning.len(), created_at, provenance);
        format!("{facts:?} {}", text(&message.content))
    }));
    seen.extend(
        context.iter().map(|message| format!("{} {}", message.recall_id.is_some(), text(&message.content))),
    );
    seen
}

fn step(transcript: &mut Transcript, agent: Agent, random: &mut fastrand::Rng) {
    let name = random.u32(..);
    match random.u32(..12) {
        0 | 1 => transcript.rewind(random.usize(1..6)),
        2 => transcript.compact(random.usize(1..4)),
        3 => transcript.retitle(&format!("title {name}"), random.bool()),
        4 | 5 if agent == Agent::Claude => {
            let (typed, queue) = (format!("queued {name}"), "queue-operation");
            transcript.aside(json!({ "type": queue, "operation": "enqueue", "content": typed }));
            transcript.claude("assistant", format!("meanwhile {name}"));
            if random.bool() {
                transcript.aside(json!({ "type": queue, "operation": "dequeue" }));
                transcript.turn(&typed, "", "done");
            } else {
                transcript.aside(json!({ "type": queue, "operation": "remove" }));
                let attachment = json!({ "type": "queued_command", "prompt": typed });
                random
                    .bool()
                    .then(|| transcript.linked(json!({ "type": "attachment", "attachment": attachment })));
                transcript.claude("assistant", format!("heard {name}"));
            }
        }
        _ => {}
    }
    // Long enough for several bookmarks, and quick to index.
    let output = format!("output {name}{}", " ".repeat(random.usize(..120_000)));
    transcript.turn(
        &format!("prompt {name}"),
        &output,
        &format!("answer {name} {}", "-".repeat(random.usize(..8000))),
    );
}

#[test]
fn wherever_each_read_ends() {
    for (agent, seed) in AGENTS.into_iter().flat_map(|agent| (0..4).map(move |seed| (agent, seed))) {
        let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(seed));
        let (mut transcript, store) = (sandbox.transcript(agent), Store::in_memory().unwrap());
        let path = transcript.turn("first", "", "yes").save(&sandbox.home);
        (0..25).for_each(|_| step(&mut transcript, agent, &mut random));

        let (mut file, mut rest) =
            (std::fs::File::options().append(true).open(&path).unwrap(), transcript.text.as_bytes());
        while !rest.is_empty() {
            let lines = rest
                .split_inclusive(|&byte| byte == b'\n')
                .take(random.usize(1..8))
                .map(<[u8]>::len)
                .sum::<usize>();
            let written;
            (written, rest) =
                rest.split_at(if random.u32(..5) == 0 { random.usize(1..=lines) } else { lines });
            file.write_all(written).unwrap();
            import(&store, &path);
        }
        let kept = Vec::from_iter(kept_in(&store, ID).into_iter().map(|(_, bytes)| bytes));
        assert!(kept == [std::fs::read(&path).unwrap()], "{agent:?}, seed {seed}");
        let clean = Store::in_memory().unwrap();
        import(&clean, &path);
        let (grown, clean) = (seen(&store), seen(&clean));
        let difference = grown.iter().zip(&clean).find(|(grown, clean)| grown != clean);
        assert_eq!((difference, grown.len()), (None, clean.len()), "{agent:?}, seed {seed}");
    }
}

#[test]
fn however_a_file_changes_each_state_that_was_read_can_be_had_back() {
    for (seed, agent) in (0..).zip(AGENTS) {
        let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(seed));
        let (mut transcript, store) = (sandbox.transcript(agent), sandbox.store());
        let path = transcript.turn("first", "", "yes").save(&sandbox.home);
        let (mut text, mut states) = (std::fs::read_to_string(&path).unwrap(), Vec::<String>::new());
        let fixed = text.len();
        for round in 0..16 {
            match random.u8(..8) {
                0 => text.truncate(text[..random.usize(fixed..=text.len())].rfind('\n').unwrap() + 1),
                1 => text = text.replacen("answer ", "ANSWER ", 1),
                2 => text = text.replacen("prompt ", "a longer prompt, ", 1),
                3 => {
                    std::fs::remove_file(&path).unwrap();
                    import(&store, path.parent().unwrap());
                }
                // This is longer than one segment of an original.
                4 if round > 4 => transcript.turn("long", &" ".repeat(5 << 20), "yes").retitle("long", true),
                _ => step(&mut transcript, agent, &mut random),
            }
            text += &std::mem::take(&mut transcript.text);
            std::fs::write(&path, &text).unwrap();
            import(&store, &path);
            states.pop_if(|last| text.starts_with(&**last));
            states.push(text.clone());
            let kept = kept_in(&store, ID);
            assert!(
                kept.iter().map(|(_, bytes)| bytes).eq(states.iter().map(String::as_bytes)),
                "{agent:?}, round {round}"
            );
        }
        assert_eq!(store.verify(|_, _| {}).unwrap().faults, [""; 0]);
    }
}

#[test]
fn no_more_is_read_than_the_new_records_reach_back_to() {
    for agent in AGENTS {
        let (sandbox, output) = (Sandbox::new(), " ".repeat(50_000));
        let (mut transcript, store) = (sandbox.transcript(agent), sandbox.store());
        (0..200).for_each(|turn| _ = transcript.turn(&format!("q{turn}"), &output, &"-".repeat(4000)));
        let path = transcript.save(&sandbox.home);
        assert_eq!(import(&store, &path).bytes_read, path.metadata().unwrap().len());

        let added = transcript.turn("more", "ok", "yes").text.len() as u64;
        assert_eq!(import(&store, &transcript.save(&sandbox.home)).bytes_read, added, "{agent:?}");
        transcript.rewind(3);
        transcript.turn("instead", "ok", "yes").compact(2);
        let read = import(&store, &transcript.save(&sandbox.home)).bytes_read;
        assert!(read < 3_000_000, "{agent:?} read {read} of 11 MB");
        assert_eq!(sandbox.branches(ID).len(), 2);
    }
}

#[test]
fn a_long_file_that_is_rewritten_is_read_from_its_start() {
    let sandbox = Sandbox::new();
    let mut transcript = sandbox.transcript(Agent::Pi);
    (0..9).for_each(|turn| _ = transcript.turn(&format!("prompt{turn}"), &" ".repeat(50_000), "yes"));
    let path = transcript.save(&sandbox.home);
    sandbox.import(&[]);
    // In the middle at the same length, and then at the start and in the middle as it grows.
    for (old, new, more) in
        [("prompt4", "otter44", ""), ("prompt0", "heron00", "\n"), ("prompt5", "stork55", "\n")]
    {
        std::fs::write(&path, std::fs::read_to_string(&path).unwrap().replace(old, new) + more).unwrap();
        sandbox.import(&[]);
        assert!(sandbox.history(ID).contains(&format!("user: {new}")));
    }
}

#[test]
fn only_the_sessions_of_a_database_that_have_changed_are_read() {
    let sandbox = Sandbox::new();
    let database = OpenCode::create(&sandbox.home);
    for session in ["ses_long", "ses_short"] {
        database.session("session", session, &sandbox.work);
        database.turn(session, "q", &"word ".repeat(if session == "ses_long" { 100_000 } else { 1 }));
    }
    sandbox.import(&[]);
    database.turn("ses_short", "more", "unfinished");
    let (running, done) =
        (r#"'{"role": "assistant"}'"#, r#"'{"role": "assistant", "time": {"completed": 1}}'"#);
    for (data, hits) in [(running, 0), (done, 1)] {
        database
            .0
            .execute(
                &format!("UPDATE message SET data = {data} WHERE id = (SELECT max(id) FROM message)"),
                [],
            )
            .unwrap();
        let report = sandbox.json(&["import"]);
        assert!(report["bytes_read"].as_u64().unwrap() < 1000, "{report}");
        assert_eq!(
            (&report["updated"], &report["unchanged"], sandbox.hits("unfinished")),
            (&json!(1), &json!(1), hits)
        );
    }
    database.0.execute("UPDATE session SET title = 'Named' WHERE id = 'ses_long'", []).unwrap();
    assert_eq!(sandbox.json(&["show", "ses_long"])["session"]["title"], "Named");
}
