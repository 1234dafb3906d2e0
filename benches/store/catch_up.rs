//! What being current costs: with nothing new, with one new turn, and as transcripts get longer.

use std::path::Path;

use crate::agents::{AGENTS, Agent, OpenCode, Transcript};
use crate::measure::{Home, median, millis, report, text};

const LIST: [&str; 2] = ["sessions", "--all"];

pub(crate) fn run() {
    no_sources();
    [500, 5000].into_iter().for_each(nothing_new);
    AGENTS.into_iter().for_each(long_transcript);
    database();
}

fn id(number: usize) -> String {
    format!("{number:08x}-0000-4000-8000-000000000000")
}

/// How much longer a list takes than with catching up turned off, if `change` comes before each.
fn added(home: &Home, runs: usize, mut change: impl FnMut()) -> f64 {
    let config = home.path.join(".config/raw/config.json");
    std::fs::create_dir_all(config.parent().unwrap()).unwrap();
    let list = |is_on: bool| {
        std::fs::write(&config, format!(r#"{{"sessions": {{"catch_up": {is_on}}}}}"#)).unwrap();
        millis(|| drop(home.raw(&LIST)))
    };
    list(true);
    let pair = |_| {
        change();
        (list(false), list(true))
    };
    let (off, on) = (0..runs).map(pair).unzip();
    median(on) - median(off)
}

/// Every usual place is followed, and none exists.
fn no_sources() {
    let home = Home::new();
    home.raw(&["sessions", "import"]);
    let import = (0..201).map(|_| millis(|| drop(home.raw(&["sessions", "import"]))));
    report("no sources: the whole import command", median(import.collect()), "ms");
    report("  catching up", added(&home, 201, || {}), "ms added");
}

fn nothing_new(sources: usize) {
    let home = Home::new();
    for number in 0..sources {
        let mut transcript = Transcript::new(AGENTS[number % AGENTS.len()], &id(number), &home.directory);
        let path =
            home.path.join(transcript.name().replace("/p/", &format!("/project-{}/", number / 4 % 50)));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, &transcript.turn("q", "ok", "a").text).unwrap();
    }
    home.raw(&["sessions", "import"]);
    // A folder that has changed in the last few seconds is looked through whatever its stamp.
    std::thread::sleep(std::time::Duration::from_secs(3));
    report(&format!("nothing new, {sources} sources"), added(&home, 201, || {}), "ms added");
}

fn turn(transcript: &mut Transcript, random: &mut fastrand::Rng) {
    transcript.turn(text(random, 100), text(random, 8000), text(random, 1000));
}

fn long_transcript(agent: Agent) {
    for megabytes in [25, 100] {
        let (home, mut random) = (Home::new(), fastrand::Rng::with_seed(1));
        let mut transcript = Transcript::new(agent, &id(1), &home.directory);
        for number in 1.. {
            turn(&mut transcript, &mut random);
            (number % 100 == 0).then(|| transcript.compact(2));
            if transcript.text.len() >= megabytes * 1_000_000 {
                break;
            }
        }
        transcript.save(&home.path);
        let (seconds, peak) = home.seconds_and_megabytes(&["sessions", "import"]);
        report(&format!("{agent:?}: import {megabytes} MB"), seconds, &format!("s, peak {peak:.0} MB"));
        if megabytes == 100 {
            rustix::fs::sync();
            let mut grow = |compacts: bool| {
                compacts.then(|| transcript.compact(2));
                turn(&mut transcript, &mut random);
                transcript.save(&home.path);
            };
            report("  one more turn", added(&home, 41, || grow(false)), "ms added");
            report("  a compaction and a turn", added(&home, 11, || grow(true)), "ms added");
            let hook = |_| {
                grow(false);
                let time = millis(|| drop(home.raw(&["end-of-turn"])));
                // This waits for any import that the hook has left running.
                home.raw(&["sessions", "import"]);
                time
            };
            report("  the hook after a turn", median((0..21).map(hook).collect()), "ms");
        }
    }
}

fn database() {
    let fill = |home: &Path, sessions, turns| {
        let (database, mut random) = (OpenCode::create(home), fastrand::Rng::with_seed(1));
        for session in (0..sessions).map(|number| format!("ses_{number}")) {
            database.session("session", &session, home);
            (0..turns).for_each(|_| database.turn(&session, text(&mut random, 100), text(&mut random, 9900)));
        }
        database
    };
    for (sessions, turns) in [(1, 2500), (1, 10_000), (500, 20)] {
        let home = Home::new();
        let database = fill(&home.path, sessions, turns);
        let (seconds, peak) = home.seconds_and_megabytes(&["sessions", "import"]);
        let name = format!("OpenCode: import {} MB in {sessions} sessions", sessions * turns / 100);
        report(&name, seconds, &format!("s, peak {peak:.0} MB"));
        if sessions > 1 {
            rustix::fs::sync();
            report("  one more turn", added(&home, 41, || database.turn("ses_7", "q", "a")), "ms added");
        }
    }
}
