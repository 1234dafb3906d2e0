use super::*;
use crate::model::id::NodeId;
use crate::store::read::nodes::NodeRow;

/// Each node as `n3 < n1: [3, 4]`, which is its id, its parent and its items. A split node ends in `split`.
fn described(nodes: &[NodeRow]) -> Vec<String> {
    let describe = |NodeRow { head, items }: &NodeRow| {
        let parent = head.parent.map_or(String::new(), |parent| format!(" < {parent}"));
        let split = if head.is_split { " split" } else { "" };
        format!("{}{parent}: {:?}{split}", head.id, Vec::from_iter(items.iter()))
    };
    nodes.iter().map(describe).collect()
}

fn nodes(outline: &Outline, leaf: char) -> (Vec<String>, u32) {
    let (nodes, leaf) = outline.nodes(Some(slot(outline, leaf)));
    (described(&nodes), leaf.unwrap().0)
}

#[test]
fn each_turn_is_one_node() {
    let (nodes, leaf) = nodes(&tree("AbcDe"), 'e');
    assert_eq!(nodes, ["n1: [1, 2, 3]", "n4 < n1: [4, 5]"]);
    assert_eq!(leaf, 4);
}

#[test]
fn a_turn_is_split_where_the_tree_forks() {
    let (nodes, leaf) = nodes(&tree("Abc Abd"), 'd');
    assert_eq!(nodes, ["n1: [1, 2]", "n3 < n1: [3] split", "n4 < n1: [4] split"]);
    assert_eq!(leaf, 4);
}

#[test]
fn a_turn_is_split_at_the_leaf() {
    let (nodes, leaf) = nodes(&tree("Abc"), 'b');
    assert_eq!(nodes, ["n1: [1, 2]", "n3 < n1: [3] split"]);
    assert_eq!(leaf, 1);
}

#[test]
fn a_compaction_in_mid_turn_is_a_node_of_its_own() {
    let mut outline = tree("Abc");
    outline[Slot(1)].kind = NodeKind::Compaction;
    assert_eq!(nodes(&outline, 'c').0, ["n1: [1]", "n2 < n1: [2]", "n3 < n2: [3]"]);
}

#[test]
fn an_item_that_came_late_is_in_reading_order_within_its_node() {
    let (plan, _) = merge(tree("Ac"), Authority::Source, &tree("Abc"));
    assert_eq!(nodes(&plan.outline, 'c').0, ["n1: [1, 3, 2]"]);
}

#[test]
fn a_node_has_the_uid_of_its_first_item_and_the_outcome_of_its_last() {
    let mut outline = tree("Ab");
    outline[Slot(1)].outcome = Some(Outcome::Cancelled);
    let head = outline.nodes(None).0[0].head;
    assert_eq!((head.uid, head.outcome), (uid('A'), Some(Outcome::Cancelled)));
}

#[test]
fn items_at_the_end_become_nodes_without_changing_earlier_ones() {
    let outline = tree("AbcDe");
    let later = outline.nodes_after(slot(&outline, 'b'), NodeId(1)).unwrap();
    assert_eq!(described(&later), ["n3 < n1: [3] split", "n4 < n3: [4, 5]"]);
}

#[test]
fn an_item_that_branches_from_an_earlier_one_cannot_be_added_at_the_end() {
    let outline = tree("Ab Ac");
    assert_eq!(outline.nodes_after(slot(&outline, 'b'), NodeId(1)), None);
}
