//! Upgrading what release 0.1 made of the synthetic history, against the time that it took to import it.

use std::process::{Command, Stdio};

use crate::corpus::{disk_bytes, generate, scale};
use crate::measure::{Home, RAW, median, report};

/// The path of its release build.
pub(crate) fn release_0_1() -> String {
    let built = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tools/old-release"))
        .args(["0.1", "release"])
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(built.status.success());
    String::from_utf8(built.stdout).unwrap().trim().to_owned()
}

pub(crate) fn run() {
    let (old, mut home) = (release_0_1(), Home::new());
    generate(&mut home, scale());

    let steps = [
        ("import by release 0.1", old.as_str(), "import"),
        ("upgrade", RAW, "stats"),
        ("the next import, which reads every source again", RAW, "import"),
    ];
    let rounds = [(); 3].map(|()| {
        let _ = std::fs::remove_dir_all(home.state());
        steps.map(|(_, program, command)| {
            rustix::fs::sync();
            let (seconds, megabytes) = home.cost_of(program, &["sessions", command]);
            [seconds, megabytes, disk_bytes(&home.state()) / 1e6]
        })
    });
    for (step, (name, ..)) in steps.iter().enumerate() {
        let [seconds, megabytes, size] =
            [0, 1, 2].map(|figure| median(rounds.iter().map(|round| round[step][figure]).collect()));
        report(name, seconds, &format!("s, peak {megabytes:.0} MB, store {size:.1} MB"));
    }
}
