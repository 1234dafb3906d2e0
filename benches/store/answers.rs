//! Filtered lists and usage, each timed as a whole command in turn with a plain list.

use crate::corpus::{generate_with, scale};
use crate::measure::{Home, median, millis, report};

const RUNS: usize = 51;

pub(crate) fn run() {
    let mut home = Home::new();
    generate_with(&mut home, scale(), &["--edits", "0.25"]);
    home.raw(&["sessions", "import"]);
    let time = |args: &str| {
        millis(|| drop(home.raw(&Vec::from_iter(["sessions"].into_iter().chain(args.split(' '))))))
    };

    // Of each filter, one that every session passes and one that none does.
    for args in [
        "--all --since 3d",
        "--all --until 30d",
        "--all --source claude-code",
        "--all --source codex",
        "--all --model bench",
        "--all --branch absent",
        "--all --tool Bash",
        "--all --tool absent",
        "--file argparse.py",
        "usage --since 30d",
        "usage --by month",
        "usage --since 3d --by model",
    ] {
        let (lists, times): (Vec<f64>, Vec<f64>) = (0..RUNS).map(|_| (time("--all"), time(args))).unzip();
        let (list, time) = (median(lists), median(times));
        report(args, time, &format!("ms, {:.1} times a plain list ({list:.1} ms)", time / list));
    }
}
