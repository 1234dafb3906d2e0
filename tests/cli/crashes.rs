#[cfg(unix)]
use rustix::process::{Signal, kill_process};

use crate::support::*;

#[test]
#[cfg(unix)] // It sends signals, or follows a process by its Unix id.
fn a_turn_killed_in_mid_tool_continues_and_nothing_is_run_again() {
    for method in METHODS {
        let (sandbox, model) = Sandbox::with_model(method);
        let mut winner =
            sandbox.spawn(&[r#"CALL bash {"command": "echo ran >>count; echo $$ >pid; exec sleep 100"}"#]);
        let tool = sandbox.pid_in("pid");
        sandbox.raw(&["-c", "me too"]).fails(4, &[&format!("process {}", winner.id())]);
        sandbox.raw(&["sessions", "delete", "last"]).fails(4, &["open for writing"]);
        winner.kill().unwrap();
        winner.wait().unwrap();

        let before = sandbox.items("last");
        assert_eq!(before[1]["interrupted"], true);
        sandbox.raw(&["-c", "go on"]).ok();
        assert!(is_running(tool));
        kill_process(tool, Signal::KILL).unwrap();
        assert!(model.last().to_string().contains("outcome of this call is unknown"));
        assert_eq!(sandbox.items("last")[..2], before);
        assert_eq!(std::fs::read_to_string(sandbox.work.join("count")).unwrap(), "ran\n");
    }
}

#[test]
fn twelve_processes_can_open_a_new_store_together() {
    for _ in 0..40 {
        let sandbox = Sandbox::new();
        let args = |n| if n % 2 == 0 { &["--shell", "exit 0"][..] } else { &["sessions"] };
        let children: Vec<_> = (0..12).map(|n| sandbox.spawn(args(n))).collect();
        children.into_iter().for_each(|child| drop(Ran::from(child).ok()));
        assert_eq!(sandbox.store().stats().unwrap().sessions, 6);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_disk_that_fills_in_mid_turn_loses_nothing_earlier() {
    let sandbox = Sandbox::new();
    sandbox.raw(&["--shell", "echo earlier"]).ok();
    let limited = "trap '' XFSZ; ulimit -f 400; $RAW -c --shell 'head -c 5000000 /dev/urandom' >/dev/null";
    assert!(!sandbox.script(limited).fails(1, &["free some space"]).err.contains("--resume"));
    sandbox.raw(&["-c", "--shell", "echo later"]).ok();
    let history = sandbox.history("last");
    assert_eq!(
        (history[1].as_str(), history[4].as_str()),
        ("tool_result: earlier\n", "tool_result: later\n")
    );
}
