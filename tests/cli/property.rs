//! Random operations on a store, compared after each with a plain model of what it should hold.

use std::collections::BTreeMap;

use fastrand::Rng;
use raw_sessions::*;

use crate::support::{METHODS, Sandbox};

const WORDS: [&str; 6] = ["otter", "heron", "lynx", "wren", "stoat", "vole"];

type Said = (Role, String);

#[derive(Clone)]
struct ExpectedNode {
    parent: Option<NodeId>,
    items: Vec<Said>,
    context: Option<Vec<Said>>,
}

#[derive(Clone, Default)]
struct Expected {
    nodes: BTreeMap<NodeId, ExpectedNode>,
    leaf: Option<NodeId>,
}

impl Expected {
    fn add(&mut self, id: NodeId, items: Vec<Said>, context: Option<Vec<Said>>) {
        assert!(
            self.nodes.insert(id, ExpectedNode { parent: self.leaf.replace(id), items, context }).is_none()
        );
    }

    fn path(&self) -> Vec<NodeId> {
        let mut path: Vec<_> = std::iter::successors(self.leaf, |id| self.nodes[id].parent).collect();
        path.reverse();
        path
    }

    fn history(&self) -> Vec<Said> {
        self.path().iter().flat_map(|id| self.nodes[id].items.clone()).collect()
    }

    fn context(&self) -> Vec<Said> {
        let step = |so_far: Vec<Said>, node: &ExpectedNode| {
            node.context.clone().unwrap_or([so_far, node.items.clone()].concat())
        };
        self.path().iter().map(|id| &self.nodes[id]).fold(Vec::new(), step)
    }

    fn hits(&self, words: &[&str]) -> usize {
        let items = self.nodes.values().flat_map(|node| &node.items);
        items
            .filter(|(role, text)| *role != Role::Compaction && words.iter().all(|word| text.contains(word)))
            .count()
    }
}

fn random_message(random: &mut Rng) -> Message {
    let mut text =
        (0..random.usize(0..3)).map(|_| WORDS[random.usize(..WORDS.len())]).collect::<Vec<_>>().join(" ");
    if random.u8(..25) == 0 {
        text += &" é".repeat(12_000);
    }
    let call = Call::new(["a", "b", "a|b"][random.usize(..3)], "bash");
    match random.u8(..6) {
        0 => Message::user(text),
        1 => Message::assistant(text),
        2 => Message::new(Role::AssistantAborted, text),
        3 => Message::tool_call(call, text),
        4 => Message::tool_result(call, text),
        _ => Message::tool_error(call, text),
    }
}

fn said<'a>(store: &Store, messages: impl IntoIterator<Item = &'a Message>) -> Vec<Said> {
    messages.into_iter().map(|message| (message.role, store.text(&message.content).unwrap())).collect()
}

fn compare(store: &Store, workspace: &Workspace, sessions: &BTreeMap<SessionId, Expected>, random: &mut Rng) {
    for (&id, expected) in sessions {
        let (mut query, mut paged) = (HistoryQuery::default(), Vec::new());
        query.limit = random.usize(1..8);
        loop {
            let page = store.history(id, &query).unwrap();
            paged.splice(..0, page.items);
            let Some(cursor) = page.next_cursor else { break };
            query.before = Some(cursor);
        }
        assert_eq!(said(store, paged.iter().map(|item| &item.message)), expected.history());
        assert_eq!(store.items(id, None).unwrap().map(Result::unwrap).collect::<Vec<_>>(), paged);
        assert_eq!(said(store, &store.context(id, None).unwrap()), expected.context());
        assert!(
            store
                .tree(id)
                .unwrap()
                .nodes
                .iter()
                .map(|node| (node.id, node.parent))
                .eq(expected.nodes.iter().map(|(&id, node)| (id, node.parent)))
        );
    }
    let words = random.choose_multiple(WORDS, 2);
    let mut query = SearchQuery::new(words.join(" "), workspace.clone());
    (query.exact, query.limit) = (true, usize::MAX);
    let found = store.search(&query).unwrap().sessions;
    let found: BTreeMap<_, _> =
        found.iter().map(|found| (found.session, found.excerpts.len() + found.omitted_matches)).collect();
    assert_eq!(
        found,
        sessions.iter().map(|(&id, session)| (id, session.hits(&words))).filter(|hits| hits.1 > 0).collect()
    );
}

#[test]
fn the_store_agrees_with_a_plain_model_and_every_request_is_valid() {
    for seed in 0..6 {
        let (sandbox, _model) = Sandbox::with_model(METHODS[seed % METHODS.len()]);
        let (random, workspace) = (&mut Rng::with_seed(seed as u64), Workspace::at(&sandbox.work).unwrap());
        // Ids are random, so sessions are chosen by age to keep a seed repeatable.
        let (mut store, mut sessions, mut by_age) =
            (sandbox.store(), BTreeMap::<SessionId, Expected>::new(), Vec::new());
        for _ in 0..80 {
            by_age.retain(|id| sessions.contains_key(id));
            let chosen = random.choice(by_age.clone()).filter(|_| random.u8(..15) > 0);
            let mut expected = chosen.map(|id| sessions[&id].clone()).unwrap_or_default();
            let node = random.choice(expected.nodes.keys().copied());
            let leaf = |store: &Store, id| store.session(id).unwrap().active_leaf;
            let id = match (chosen, random.u8(..14)) {
                (None, _) | (_, 0..5) => {
                    let mut session = chosen
                        .map_or_else(|| store.create(workspace.clone()), |id| store.resume(id))
                        .unwrap();
                    let messages: Vec<_> = (0..random.usize(1..6)).map(|_| random_message(random)).collect();
                    session
                        .begin_turn(messages[0].clone())
                        .unwrap()
                        .push_all(messages[1..].to_vec())
                        .unwrap();
                    expected.add(leaf(&store, session.id()), said(&store, &messages), None);
                    session.id()
                }
                (Some(id), 5..7) => {
                    store.resume(id).unwrap().checkout(node.unwrap()).unwrap();
                    expected.leaf = node;
                    id
                }
                (Some(id), 7) => {
                    let context = store.context(id, None).unwrap();
                    let kept = context[random.usize(..=context.len())..].to_vec();
                    let compaction = store.resume(id).unwrap().compact("otter", kept.clone()).unwrap();
                    expected.add(
                        compaction,
                        vec![(Role::Compaction, "otter".into())],
                        Some(said(&store, &kept)),
                    );
                    id
                }
                (Some(id), 8) => {
                    expected.leaf = node;
                    let path = expected.path();
                    expected.nodes.retain(|id, _| path.contains(id));
                    store.fork(id, node).unwrap()
                }
                (Some(id), 9) => {
                    store.delete(id, Unfinished::Refuse).unwrap();
                    sessions.remove(&id);
                    continue;
                }
                (Some(id), 10) => {
                    drop(store);
                    store = sandbox.store();
                    id
                }
                (Some(id), 11) if expected.context().iter().any(|(role, _)| *role != Role::Compaction) => {
                    sandbox.raw(&["-R", &id.to_string(), "--compact"]).ok();
                    let context = said(&store, &store.context(id, None).unwrap());
                    expected.add(leaf(&store, id), vec![(Role::Compaction, "reply 1".into())], Some(context));
                    id
                }
                (Some(id), _) => {
                    let answer = sandbox.raw(&["-R", &id.to_string(), "go on"]).ok().out;
                    expected.add(
                        leaf(&store, id),
                        vec![(Role::User, "go on".into()), (Role::Assistant, answer.trim().into())],
                        None,
                    );
                    id
                }
            };
            by_age.extend(sessions.insert(id, expected).is_none().then_some(id));
            compare(&store, &workspace, &sessions, random);
        }
    }
}
