//! Stores that meet in a real PostgreSQL, whose programs are in the folder that `POSTGRES_BIN` names.

mod chaos;
mod connecting;
mod consent;
mod deleting;
mod expiry;
mod machines;
mod originals;
mod redacting;
mod released;
mod survival;
mod team;

use std::collections::BTreeMap;

use raw_sessions::{Message, Outcome, SessionId, Usage};
use serde_json::Value;

use crate::support::*;

impl Sandbox {
    /// The report of a sync of every repository.
    #[track_caller]
    fn sync(&self, url: &str, flags: &[&str]) -> Value {
        self.json(&[&["sync", url, "--all", "--yes"], flags].concat())
    }

    /// How many sessions such a sync pushed and pulled.
    #[track_caller]
    fn synced(&self, url: &str) -> [u64; 2] {
        counts(&self.sync(url, &[]), ["pushed", "pulled"])
    }

    /// Adds a turn, and a request to the ledger.
    fn say(&self, id: SessionId, prompt: &str, answer: &str) {
        let mut session = self.store().resume(id).unwrap();
        session.record_usage("m", Usage::new(Some(10), Some(1), None)).unwrap();
        let mut turn = session.begin_turn(Message::user(prompt)).unwrap();
        turn.push(Message::assistant(answer)).unwrap();
        turn.finish(Outcome::Completed).unwrap();
    }

    fn start(&self, prompt: &str) -> SessionId {
        self.save([Message::user(prompt)])
    }

    /// All that stores must agree on.
    fn shared_state(&self) -> BTreeMap<String, String> {
        let store = self.store();
        let describe = |(id, (title, branches)): (String, (String, Vec<String>))| {
            let session = store.session(id.parse().unwrap()).unwrap();
            let nodes = store.tree(session.id).unwrap().nodes;
            let mut outcomes = Vec::from_iter(nodes.iter().map(|node| format!("{:?}", node.outcome)));
            outcomes.sort();
            let (usage, context) = (store.session_usage(session.id).unwrap().usage, self.context(&id));
            let (pinned, active, turns) = (session.pinned, session.last_activity_at, session.turns);
            let text =
                format!("{title} {pinned} {active} {turns} {usage:?} {outcomes:?} {context:?} {branches:?}");
            (id, text.replace(&"x".repeat(1000), ""))
        };
        self.everything()
            .into_iter()
            .map(describe)
            .chain([("usage".into(), format!("{:?}", self.tokens()))])
            .collect()
    }
}

fn sync_in_turn<const N: usize>(url: &str, machines: [&Sandbox; N]) {
    machines.into_iter().for_each(|machine| drop(machine.sync(url, &[])));
}

fn counts<const N: usize>(report: &Value, keys: [&str; N]) -> [u64; N] {
    keys.map(|key| report[key].as_u64().unwrap())
}

/// All that the remote holds, expanded.
fn text_of(postgres: &Postgres) -> String {
    let sql = "SELECT encode(body, 'hex') FROM raw_sessions.packets
               UNION ALL SELECT encode(string_agg(body, '' ORDER BY part), 'hex') FROM raw_sessions.payloads GROUP BY owner, sha256";
    let expand = |line: &str| zstd::decode_all(&hex::decode(line).unwrap()[..]).unwrap();
    let plain = "SELECT encode(about, 'escape') FROM raw_sessions.streams UNION ALL SELECT encode(body, 'escape') FROM raw_sessions.verdicts";
    String::from_utf8_lossy(&Vec::from_iter(postgres.sql(sql).lines().flat_map(expand))).into_owned()
        + &postgres.sql(plain)
}

/// Text that does not compress, and is large enough for a payload.
fn bulky(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    String::from_iter((0..200_000).map(|n| if n % 8 == 0 { ' ' } else { random.digit(10) }))
}
