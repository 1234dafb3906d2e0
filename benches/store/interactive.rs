//! The front ends that stay running: the picker, the chat, ACP and the dashboard.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};

use raw_sessions::{Message, SessionId};
use serde_json::json;

use crate::measure::{Home, RAW, add_turn, median, median_millis, millis, report, text};
use crate::terminal::Terminal;

pub(crate) fn run() {
    let (home, random) = (Home::new(), &mut fastrand::Rng::with_seed(1));
    let store = home.store();
    for _ in 2..10_000 {
        store.create(home.workspace()).unwrap().begin_turn(Message::user(text(random, 200))).unwrap();
    }
    let sessions = [20, 20_000].map(|turns| {
        let mut session = store.create(home.workspace()).unwrap();
        (0..turns).for_each(|_| add_turn(&mut session, random, 4, 1100));
        (format!("{turns} turns"), session.id())
    });
    drop(store);
    terminal(&home, &sessions);
    acp(&home, sessions[1].1);
    dashboard(&home, &sessions);
}

fn terminal(home: &Home, sessions: &[(String, SessionId)]) {
    let time_to = |args: &[&str], is_shown: fn(&mut Terminal) -> &mut Terminal| {
        let mut kept = None;
        millis(|| _ = is_shown(kept.insert(Terminal::start(&home.command(RAW, args)))))
    };
    report(
        "picker, first frame",
        median((0..21).map(|_| time_to(&["-R"], |it| it.sees("Esc cancel"))).collect()),
        "ms",
    );
    // Nothing matches, so each key has every session searched.
    let mut picker = Terminal::start(&home.command(RAW, &["-R"]));
    picker.sees("Esc cancel").press("qqq").sees("filter: qqq");
    let keys: Vec<f64> =
        (4..40).map(|typed| millis(|| _ = picker.press("q").sees(&"q".repeat(typed)))).collect();
    let slowest = keys.iter().copied().fold(0.0, f64::max);
    report("picker, a filtering key", median(keys), &format!("ms, slowest {slowest:.1} ms"));
    for (name, id) in sessions {
        let times = (0..21).map(|_| time_to(&["-R", &id.to_string()], Terminal::prompts)).collect();
        report(&format!("chat, prompt after resuming {name}"), median(times), "ms");
    }
}

fn serve(home: &Home, args: &[&str]) -> (Child, impl Iterator<Item = String> + use<>) {
    let mut child = home
        .command(RAW, args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    (child, lines)
}

fn acp(home: &Home, long: SessionId) {
    let request = |agent: &mut Child, method: &str| {
        let params =
            json!({ "protocolVersion": 1, "sessionId": long, "cwd": home.directory, "mcpServers": [] });
        let line = format!("{}\n", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        agent.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
    };
    let initialize = || {
        let start = std::time::Instant::now();
        let (mut agent, mut lines) = serve(home, &["acp"]);
        request(&mut agent, "initialize");
        assert!(lines.next().unwrap().contains("agentCapabilities"));
        (start.elapsed().as_secs_f64() * 1e3, agent, lines)
    };
    let times =
        (0..51).map(|_| initialize()).map(|(time, mut agent, _lines)| agent.wait().map(|_| time).unwrap());
    report("acp, from start to the answer to initialize", median(times.collect()), "ms");

    let (_, mut agent, mut lines) = initialize();
    for method in ["session/resume", "session/load"] {
        request(&mut agent, method);
        let time = millis(|| {
            assert!(lines.find(|line| !line.contains("session/update")).unwrap().contains("result"))
        });
        let status = std::fs::read_to_string(format!("/proc/{}/status", agent.id())).unwrap_or_default();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim();
        report(&format!("acp, {method} of 20000 turns"), time, &format!("ms, peak {peak}"));
    }
    agent.wait().unwrap();
}

fn dashboard(home: &Home, sessions: &[(String, SessionId)]) {
    let (mut server, mut lines) = serve(home, &["dashboard", "--port", "0", "--no-open"]);
    let url = lines.next().unwrap();
    let (host, token) = url.strip_prefix("http://").unwrap().split_once("/?").unwrap();
    let get = |path: &str| {
        let (mut stream, mut response) = (std::net::TcpStream::connect(host).unwrap(), String::new());
        stream
            .write_all(format!("GET /api{path}?{token} HTTP/1.0\r\nhost: {host}\r\n\r\n").as_bytes())
            .unwrap();
        assert!(stream.read_to_string(&mut response).is_ok() && response.contains(" 200 "));
    };
    report("dashboard, list", median_millis(101, || get("/sessions")), "ms");
    report("dashboard, workspaces", median_millis(101, || get("/workspaces")), "ms");
    for (name, id) in sessions {
        let open = || ["", "/history"].iter().for_each(|part| get(&format!("/sessions/{id}{part}")));
        report(&format!("dashboard, session and history of {name}"), median_millis(101, open), "ms");
    }
    server.kill().and_then(|()| server.wait()).unwrap();
}
