//! Disks that fill, refuse, lie and lose power.

use raw_sessions::Message;

use crate::support::*;

#[test]
#[ignore = "needs unshare"]
fn a_disk_that_fills_at_any_stage_gives_one_clear_error_and_loses_nothing() {
    let sandbox = Sandbox::new();
    let transcript = sandbox.write_claude(lines(&[sandbox.claude(1, "user", "some words ".repeat(9000))]));
    let commands = [
        "-c --shell 'seq 30000'",
        "sessions import",
        "sessions fork last",
        "sessions vacuum",
        "sessions backup ~/.local/state/copy",
    ];
    let mut failures = 0;
    for (free, command) in
        (0..600).step_by(super::size(40, 4)).flat_map(|free| commands.map(|command| (free, command)))
    {
        let script = format!(
            "$RAW --shell 'echo earlier' &>/dev/null; fill=~/.local/state/fill
             cat /dev/zero >$fill 2>/dev/null; truncate -s -{free}K $fill
             $RAW {command} >/dev/null; status=$?; rm $fill
             ($RAW sessions verify && $RAW -c --shell true && $RAW sessions show last | grep -q '^  earlier') &>/dev/null || exit 98
             $RAW sessions import &>/dev/null; $RAW sessions export {ID} --format original -o - | cmp -s - {transcript:?} || exit 97
             exit $status"
        );
        let ran = sandbox.on_small_disk(2000, &script);
        if ran.status != 0 {
            failures += 1;
            assert!(!ran.fails(1, &["free some space"]).err.contains("--resume"), "{free} kB, {command}");
        }
    }
    let first_open = "cat /dev/zero >~/.local/state/fill 2>/dev/null; $RAW sessions; rm ~/.local/state/fill; $RAW --shell true 2>/dev/null";
    assert!(sandbox.on_small_disk(2000, first_open).ok().err.contains("free some space") && failures > 10);
    println!("full disk: {failures} refusals");
}

#[test]
#[ignore = "needs unshare"]
fn a_read_only_store_reads_and_says_why_it_cannot_be_written() {
    let script = "$RAW --shell 'seq 20000' &>/dev/null; mount -o remount,ro ~/.local/state
                  for command in list 'show last' 'search 777' verify 'backup copy'; do $RAW sessions $command &>/dev/null || exit 98; done";
    for write in ["--shell true", "sessions pin last", "sessions delete last"] {
        let ran =
            Sandbox::new().on_small_disk(2000, &format!("{script}; $RAW {write}")).fails(1, &["permissions"]);
        assert!(ran.err.to_lowercase().replace('-', "").contains("readonly"), "{}", ran.err);
    }
}

#[test]
fn a_damaged_page_gives_an_error_or_a_marked_gap_and_never_other_text() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let texts: Vec<String> = (0..40)
        .map(|n| format!("{n} {}", (0..n * 150).map(|_| random.alphanumeric()).collect::<String>()))
        .collect();
    let id = sandbox.save(texts.iter().map(|text| Message::user(text.as_str()))).to_string();
    let path = sandbox.state().join("sessions.sqlite");
    let good = std::fs::read(&path).unwrap();

    for round in 0..super::size(40, 1000) {
        let (mut bad, page) = (good.clone(), random.usize(1..good.len() / 4096) * 4096);
        match round % 3 {
            0 => bad[page..page + 4096].fill(0),
            1 => random.fill(&mut bad[page..page + 4096]),
            _ => bad[page + random.usize(..4096)] ^= 1 << random.u8(..8),
        }
        std::fs::write(&path, &bad).unwrap();
        let (shown, verified) = (
            sandbox.raw(&["sessions", "show", &id, "--json", "--full", "--limit", "99"]),
            sandbox.raw(&["sessions", "verify"]),
        );
        assert!(shown.status <= 1 && verified.status <= 1, "{}{}", shown.err, verified.err);
        let is_whole =
            shown.status == 0 && {
                let items = shown.json()["items"].as_array().unwrap().clone();
                assert!(items.iter().all(
                        |item| item["gap"].is_string() || texts.iter().any(|text| item["text"] == *text)
                    ));
                items.iter().map(|item| &item["text"]).eq(texts.iter())
            };
        assert!(is_whole || verified.status == 1, "round {round}: verify missed it: {}", shown.err);
        assert!(shown.status == 0 || round % 3 == 2 || shown.err.contains("damaged"), "{}", shown.err);
    }
}

#[test]
fn a_damaged_page_gives_an_error_and_never_another_original() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(2));
    let mut transcript = sandbox.transcript(Agent::Claude);
    for turn in 0..30 {
        transcript.turn("q", &String::from_iter((0..3000).map(|_| random.alphanumeric())), "a");
        if turn % 10 == 9 {
            transcript.save(&sandbox.home);
            sandbox.import(&[]);
        }
    }
    let original = sandbox.original(ID);
    std::fs::remove_dir_all(sandbox.home.join(".claude")).unwrap();
    sandbox.json(&["vacuum"]);
    let path = sandbox.state().join("sessions.sqlite");
    let good = std::fs::read(&path).unwrap();

    let mut refusals = 0;
    for round in 0..super::size(40, 1000) {
        let mut bad = good.clone();
        bad[random.usize(4096..good.len())] ^= 1 << random.u8(..8);
        std::fs::write(&path, &bad).unwrap();
        let exported = sandbox.raw(&["sessions", "export", ID, "--format", "original", "-o", "-"]);
        if exported.status != 0 {
            refusals += 1;
            assert_eq!(sandbox.raw(&["sessions", "verify"]).status, 1, "round {round}: {}", exported.err);
        }
        assert!(exported.bytes == original || exported.status == 1, "round {round}: {}", exported.err);
    }
    assert!(refusals > 0);
}

/// What survives a power loss is what was synced, so the order of these calls is the guarantee.
#[test]
#[ignore = "needs strace"]
fn a_payload_is_synced_before_its_row_and_a_commit_before_it_is_acknowledged() {
    let sandbox = Sandbox::new();
    sandbox.raw(&["--shell", "seq 10000"]).ok();
    let calls = "fsync,fdatasync,rename,renameat,renameat2,pwrite64,write,execve";
    sandbox
        .script(&format!(
            "strace -f -y -o trace -e trace={calls} $RAW -c --shell 'exec seq 20000' >/dev/null"
        ))
        .ok();
    let events = [
        ("pwrite64(", "sqlite-wal>", "log"),
        ("sync(", "sqlite-wal>", "sync-log"),
        ("execve(", "/seq\"", "run"),
        ("sync(", "/staging/", "sync-payload"),
        ("rename", "/payloads/", "place"),
        ("sync(", "/payloads>", "sync-folder"),
        ("write(2", "resume with", "acknowledge"),
    ];
    let trace = std::fs::read_to_string(sandbox.work.join("trace")).unwrap();
    let name = |line: &str| {
        events
            .iter()
            .find(|(call, target, _)| line.contains(call) && line.contains(target))
            .map(|event| event.2)
    };
    let mut order: Vec<&str> = trace.lines().filter_map(name).collect();
    order.dedup();
    let expected = "log sync-log run sync-payload place sync-folder log sync-log log sync-log acknowledge";
    assert!(order.join(" ").contains(expected), "{order:?}");
}
