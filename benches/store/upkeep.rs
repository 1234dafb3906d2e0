//! How long another process's commit waits, while each long job runs on the synthetic history.

use std::io::Write;
use std::num::NonZeroU32;
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use raw_sessions::{ListQuery, Message, Retention};

use crate::corpus::{generate, scale};
use crate::measure::{Home, RAW, median, millis, report};

const BETWEEN_COMMITS: Duration = Duration::from_millis(10);

pub(crate) fn run() {
    let mut home = Home::new();
    let manifest = generate(&mut home, scale());
    let long = manifest["long_session"].as_str().unwrap();
    let secret = manifest["needles"].as_object().unwrap().keys().next().unwrap();

    commit_during(&home, "import", &["import"], "");
    commit_during(&home, "fork", &["fork", long], "");
    commit_during(&home, "delete", &["delete", "--yes", long], "");
    commit_during(&home, "verify", &["verify"], "");
    commit_during(&home, "repair", &["verify", "--repair"], "");
    commit_during(&home, "vacuum", &["vacuum"], "");
    commit_during(&home, "redact", &["redact"], secret);
    let store = home.store();
    let mut query = ListQuery::default();
    query.limit = usize::MAX;
    for session in store.list(&query).unwrap().sessions {
        store.set_pinned(session.id, false).unwrap();
    }
    store.set_retention(Retention::Days(NonZeroU32::MIN)).unwrap();
    drop(store);
    commit_during(&home, "sweep", &["prune"], "");
}

fn commit_during(home: &Home, name: &str, args: &[&str], input: &str) {
    rustix::fs::sync();
    let mut command = home.command(RAW, &[&["sessions"], args].concat());
    let (start, mut times) = (Instant::now(), Vec::new());
    let mut job = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    job.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let mut session = home.store().create(home.workspace()).unwrap();
    let first = Instant::now();
    let mut turn = session.begin_turn(Message::user("go")).unwrap();
    times.push(first.elapsed().as_secs_f64() * 1e3);
    while job.try_wait().unwrap().is_none() {
        sleep(BETWEEN_COMMITS);
        times.push(millis(|| _ = turn.push(Message::assistant("and on")).unwrap()));
    }
    assert!(job.wait().unwrap().success(), "{name}");
    let (slowest, seconds) = (times.iter().copied().fold(0.0, f64::max), start.elapsed().as_secs_f64());
    report(
        &format!("slowest commit during {name}"),
        slowest,
        &format!("ms, median {:.1} ms, of {} in {seconds:.1} s", median(times.clone()), times.len()),
    );
}
