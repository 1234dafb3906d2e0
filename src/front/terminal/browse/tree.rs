//! Choosing a node of the tree.

use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::full_screen::{FullScreen, Key, View, moved};
use super::rows::fitted;
use crate::front::problem::Problem;
use crate::front::terminal::screen::Screen;
use crate::front::terminal::tree;
use crate::model::id::NodeId;
use crate::store::Tree;
use crate::sys::text;

pub(crate) fn choose_node(screen: Screen, whole: &Tree) -> Result<Option<NodeId>, Problem> {
    let mut full = FullScreen::open(screen, "use `raw sessions tree` and `raw sessions checkout`")?;
    let lines = tree::layout(whole);
    let accent = full.accent();
    let mut filter = String::new();
    let mut shown: Vec<&tree::Line> = lines.iter().collect();
    let mut selected = shown.iter().position(|line| line.node.id == whole.active_leaf).unwrap_or(0);
    loop {
        let row = |index: usize, width: usize| {
            let tree::Line { graph, node } = shown[index];
            let label = tree::label(node).map(|label| format!("[{label}] ")).unwrap_or_default();
            let mut row = Line::from(vec![
                Span::styled(format!("{graph} "), accent),
                format!("{} ", node.id).dim(),
                label.bold(),
            ]);
            let here = if node.id == whole.active_leaf { " ← active" } else { "" };
            row.push_span(fitted(&node.preview, width.saturating_sub(row.width() + here.chars().count())));
            row.push_span(Span::styled(here, accent));
            row
        };
        let view = View {
            title: format!("Go back to a turn ({})", tree::counts(whole)),
            filter: Some(&filter),
            length: shown.len(),
            row: &row,
            selected: Some(selected),
            when_empty: "Nothing matches.",
            preview: Vec::new(),
            keys: "type to filter · ↑↓ move · Enter continue after this turn · Esc cancel",
        };
        match full.show(&view)? {
            Key::Escape => return Ok(None),
            Key::Enter if !shown.is_empty() => return Ok(Some(shown[selected].node.id)),
            Key::Move(rows) => selected = moved(selected, rows, shown.len()),
            key if key.edit(&mut filter) => {
                let wanted = text::fold_case(&filter);
                shown = lines
                    .iter()
                    .filter(|line| {
                        text::fold_case(&format!("{} {}", line.node.id, line.node.preview)).contains(&wanted)
                    })
                    .collect();
                selected = shown.len().saturating_sub(1);
            }
            _ => {}
        }
    }
}
