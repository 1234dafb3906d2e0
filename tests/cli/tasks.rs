use std::ffi::OsStr;
use std::fs;
use std::io::Read;
#[cfg(unix)]
use std::os::unix::ffi::OsStrExt;

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;

#[test]
fn a_task_continues_and_resumes_with_either_provider() {
    for method in METHODS {
        let (sandbox, _model) = Sandbox::with_model(method);
        let first = sandbox.raw(&["first", "task"]).ok();
        let session = sandbox.listed().remove(0);
        let short = session["short_id"].as_str().unwrap();
        assert_eq!((first.out.as_str(), &session["title"]), ("reply 1\n", &json!("first task")));
        assert!(
            first.err.contains("never expires") && first.err.ends_with(&format!("raw --resume {short}\n")),
            "{}",
            first.err
        );
        assert!(sandbox.raw(&["-c", "second"]).ok().err.contains(short));

        let third =
            Ran::from(sandbox.command(&["-R", short, "--json", "third"]).current_dir("/").spawn().unwrap())
                .ok();
        let usage = &third.json()["usage"];
        assert_eq!(
            third.json(),
            json!({ "session": session["id"], "status": "completed", "answer": "reply 3", "usage": usage, "error": null })
        );
        assert_eq!((&usage["input_tokens"], &usage["output_tokens"]), (&json!(11), &json!(2)));
        assert!(third.err.contains(sandbox.work.to_str().unwrap()));
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_shell_turn_passes_on_and_saves_exact_bytes_which_a_model_then_sees() {
    let sandbox = Sandbox::new();
    let ran = sandbox.raw(&[
        "--title",
        "build",
        "--shell",
        r"printf 'bad \xff\0'; sleep 0.1; echo oops >&2; exit 7",
    ]);
    assert_eq!((ran.status, &ran.bytes[..]), (7, &b"bad \xff\0"[..]));
    assert!(ran.err.starts_with("oops\n"));
    let items = sandbox.items("last");
    assert_eq!((&items[0]["role"], &items[1]["role"]), (&json!("tool_call"), &json!("tool_error")));
    assert_eq!(
        sandbox.raw(&["sessions", "cat", "last", items[1]["anchor"].as_str().unwrap()]).bytes,
        b"bad \xff\0oops\n"
    );

    let model = Model::start();
    sandbox.raw(&["-c", "--model", "anthropic/x", "--base-url", &model.url, "why?"]).ok();
    assert!(model.last().to_string().contains(r"oops\n\n[exit status 7]"));
    assert_eq!(sandbox.listed()[0]["title"], "build");
    let ran = sandbox.raw(&["--json", "--shell", "echo hi"]).ok().json();
    assert_eq!((&ran["answer"], &ran["exit_status"]), (&json!("hi\n"), &json!(0)));
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn one_destination_keeps_the_order_of_both_streams() {
    let sandbox = Sandbox::new();
    sandbox.script("$RAW --shell 'for n in 1 2 3; do echo o$n; echo e$n >&2; done' 2>&1").ok();
    assert_eq!(sandbox.history("last")[1], "tool_result: o1\ne1\no2\ne2\no3\ne3\n");
}

#[test]
fn piped_input_joins_the_prompt_and_an_idle_pipe_is_mentioned() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    let mut child = sandbox.command(&["explain"]).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let mut notice = [0; 26];
    child.stderr.as_mut().unwrap().read_exact(&mut notice).unwrap();
    assert_eq!(&notice, b"waiting for standard input");
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), b"a log").unwrap();
    Ran::from(child).ok();
    assert_eq!(sandbox.history("last")[0], "user: explain\n\na log");
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn bad_arguments_say_what_to_do_and_save_nothing() {
    let sandbox = Sandbox::new();
    sandbox.raw(&["sesions"]).fails(2, &["raw sessions", "raw -- sesions"]);
    sandbox.raw(&["stats"]).fails(2, &["raw sessions stats"]);
    sandbox.raw(&["--", "sesions"]).fails(2, &["no model", "--model ollama/", "raw config init"]);
    sandbox.raw(&["--model", "openai/x", "task"]).fails(2, &["OPENAI_API_KEY"]);
    sandbox.raw(&["--model", "ollama/x", " "]).fails(2, &["empty"]);
    sandbox.raw(&["--model", "ollama/x", "--base-url", "localhost:1", "task"]).fails(2, &["localhost:1"]);
    sandbox.raw(&["--no-save", "-c", "task"]).fails(2, &["--no-save"]);
    sandbox.raw(&["-R", "nonsense", "task"]).fails(2, &["not a valid session id"]);
    let failed = sandbox.raw(&["-c", "--json", "task"]).fails(1, &["no session in"]).json();
    assert!(failed["status"] == "error" && failed["session"].is_null() && failed["error"].is_string());
    assert!(sandbox.listed().is_empty());

    sandbox
        .script("XDG_STATE_HOME=/dev/null/state $RAW --shell true")
        .fails(1, &["/dev/null", "XDG_STATE_HOME"]);
}

#[test]
#[cfg(unix)] // It sends signals, or follows a process by its Unix id.
fn ctrl_c_keeps_the_partial_answer() {
    for method in METHODS {
        let (sandbox, _model) = Sandbox::with_model(method);
        let mut child = sandbox.spawn(&["SLOW"]);
        child.stdout.as_mut().unwrap().read_exact(&mut [0; 5]).unwrap();
        kill_process(Pid::from_child(&child), Signal::INT).unwrap();
        assert_eq!(Ran::from(child).status, 130);
        assert_eq!(sandbox.history("last"), ["user: SLOW", "assistant_aborted: word "]);
        sandbox.raw(&["-c", "go on"]).ok();
    }
}

#[test]
#[cfg(unix)] // It sends signals, or follows a process by its Unix id.
fn ctrl_c_ends_the_whole_process_group_of_a_tool() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    let child = sandbox.spawn(&["--json", r#"CALL bash {"command": "sleep 100 & echo $! >pid; wait"}"#]);
    let grandchild = sandbox.pid_in("pid");
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let ran = Ran::from(child);
    assert_eq!((ran.status, &ran.json()["status"]), (130, &json!("cancelled")));
    eventually(|| (!is_running(grandchild)).then_some(()));
    assert_eq!(sandbox.items("last")[2]["note"], "cancelled");
}

#[test]
fn the_step_limit_is_exit_status_3() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    sandbox.set("agents.a.max_steps", 1);
    let ran = sandbox.raw(&["--json", r#"CALL bash {"command": "true"}"#]).fails(3, &["step limit"]).json();
    assert_eq!((&ran["status"], &ran["error"]), (&json!("max_steps"), &json!(null)));
}

#[test]
fn no_save_keeps_only_the_usage() {
    let (sandbox, _model) = Sandbox::with_model(OPENAI);
    assert!(
        sandbox.raw(&["--no-save", r#"CALL bash {"command": "seq 100000"}"#]).ok().err.contains("not saved")
    );
    assert!(sandbox.listed().is_empty() && !sandbox.state().join("payloads").exists());
    assert_eq!(
        sandbox.store().usage_report(&raw_sessions::UsageQuery::new(raw_sessions::UsageBy::Model)).unwrap()["local"]
            .requests,
        2
    );
}

#[test]
#[cfg(unix)] // On Windows, making a link takes a privilege.
fn a_workspace_is_the_same_through_a_symlink_and_never_guessed_after_a_rename() {
    let sandbox = Sandbox::new();
    // APFS takes only UTF-8.
    let name: &[u8] = if cfg!(target_os = "linux") { b"my \xff project" } else { b"my project" };
    let (real, link) = (sandbox.home.join(OsStr::from_bytes(name)), sandbox.home.join("link"));
    fs::create_dir(&real).unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    let run = |place, args: &[&str]| Ran::from(sandbox.command(args).current_dir(place).spawn().unwrap());
    run(&link, &["--shell", "true"]).ok();
    run(&real, &["-c", "--shell", "true"]).ok();
    let [session] = &sandbox.listed()[..] else { panic!("two sessions") };

    let renamed = sandbox.home.join("renamed");
    fs::rename(&real, &renamed).unwrap();
    run(&renamed, &["-c", "--shell", "true"]).fails(1, &["sessions move"]);
    run(&renamed, &["-R", session["id"].as_str().unwrap(), "--shell", "true"])
        .fails(1, &["project, is gone", "sessions move"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn everything_is_private_whatever_the_umask() {
    for umask in ["000", "277"] {
        let sandbox = Sandbox::new();
        let open = r"find ~/.local ~/.config \( -type f ! -perm 600 -o -type d ! -perm 700 \)";
        let script = format!(
            "umask {umask}; $RAW config init >&2; $RAW --shell 'seq 50000' >&2; $RAW --shell '{open}'"
        );
        assert_eq!(sandbox.script(&script).ok().out, "");
    }
}
