//! Tables that fit the terminal. In a pipe, nothing is cut or left out.

use comfy_table::{ContentArrangement, Row, Table};
use textwrap::core::display_width;
use unicode_truncate::UnicodeTruncateStr;

use super::screen::{DIM, Screen};
use crate::front::problem::Problem;
use crate::sys::human;
use crate::sys::printable::printable_line;

/// The columns that are cut at their end, and those that are cut at their start.
const TEXTS: [&str; 5] = ["TITLE", "MODEL", "SESSION", "PROMPT", "WHOLE"];
const PATHS: [&str; 3] = ["WORKSPACE", "REPOSITORY", "FILE"];
/// Laying a row out takes many times its size in memory.
const ROWS_AT_ONCE: usize = 1000;
const GAP: usize = 2;
const MIN_PATH_COLUMNS: usize = 12;

struct Column<'a> {
    name: &'a str,
    cells: Vec<String>,
}

impl Screen {
    /// Prints rows in columns under a header. A column with no name is left out. In a terminal, so is one that says the
    /// same on every row, which is said once below the table.
    pub(crate) fn table<const N: usize>(
        &self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Result<(), Problem> {
        let mut columns = Vec::from(header.map(|name| Column { name, cells: Vec::new() }));
        for row in rows {
            columns.iter_mut().zip(row).for_each(|(column, cell)| column.cells.push(printable_line(cell)));
        }
        columns.retain(|column| !column.name.is_empty());
        let mut uniform = Vec::new();
        let width = self.width();
        if width < usize::MAX {
            // A total is the same as a single row above it, but its figures are what was asked for.
            let has_total = columns[0].cells.last().is_some_and(|cell| cell == "total");
            for column in columns.iter_mut().filter(|column| PATHS.contains(&column.name)) {
                column.cells.iter_mut().for_each(|path| *path = human::folder(&*path));
            }
            uniform.extend(columns.extract_if(1.., |column| !has_total && column.is_uniform()));
            shorten_paths(&mut columns, width);
        }

        let names = Vec::from_iter(columns.iter().map(|column| column.name));
        let row = |index: usize| columns.iter().map(|column| column.cells[index].clone()).collect();
        self.columns(&names, (0..columns[0].cells.len()).map(row), |name| TEXTS.contains(&name))?;
        uniform.retain(|column| !column.cells[0].is_empty());
        if !uniform.is_empty() {
            let facts = uniform.iter().map(|column| format!("{} {}", column.name, column.cells[0]));
            self.status(format!("On every row: {}", Vec::from_iter(facts).join(" · ")));
        }
        Ok(())
    }

    /// Like [`Self::table`], but every column is kept, and any for which `may_shrink` holds is cut at its end.
    pub(crate) fn columns(
        &self,
        header: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
        may_shrink: impl Fn(&str) -> bool,
    ) -> Result<(), Problem> {
        let printable =
            |cells: Vec<String>| Vec::from_iter(cells.iter().take(header.len()).map(printable_line));
        let rows = Vec::from_iter(rows.into_iter().map(printable));
        // Every part of a long table is laid out with the widest cells of them all, so that its columns line up.
        let widest = Vec::from_iter((0..header.len()).map(|column| {
            let cells = rows.iter().filter_map(|row| row.get(column));
            cells.max_by_key(|cell| display_width(cell)).cloned().unwrap_or_default()
        }));
        let names = printable(header.iter().map(|&name| name.to_owned()).collect());
        for start in (0..rows.len().max(1)).step_by(ROWS_AT_ONCE) {
            let part = rows[start..].iter().take(ROWS_AT_ONCE);
            let text = lay_out(
                [&names, &widest].into_iter().chain(part),
                header.iter().map(|name| may_shrink(name)),
            );
            let mut lines = text.splitn(3, '\n');
            if start == 0 {
                self.print(self.out.with(DIM, lines.clone().next().unwrap_or_default()))?;
            }
            if let Some(rows) = lines.nth(2) {
                self.print(rows)?;
            }
        }
        Ok(())
    }
}

/// One line for each row. `may_shrink` says for each column whether it may be cut.
fn lay_out<'a>(
    rows: impl Iterator<Item = &'a Vec<String>>,
    may_shrink: impl Iterator<Item = bool>,
) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_truncation_indicator("…");
    for cells in rows {
        let mut row = Row::from(cells);
        row.max_height(1);
        table.add_row(row);
    }
    for (column, may_shrink) in table.column_iter_mut().zip(may_shrink) {
        column.set_padding((0, 2)).set_delimiter('\0');
        if !may_shrink {
            column.set_constraint(comfy_table::ColumnConstraint::ContentWidth);
        }
    }
    table.trim_fmt()
}

impl Column<'_> {
    fn is_uniform(&self) -> bool {
        let is_the_subject = matches!(self.name, "TITLE" | "PROMPT");
        !is_the_subject && self.cells.len() > 1 && self.cells.iter().all(|cell| *cell == self.cells[0])
    }

    fn width(&self) -> usize {
        self.cells.iter().map(|cell| display_width(cell)).fold(self.name.len(), usize::max)
    }
}

/// Cuts the paths to the room that the other columns leave them. Beside a text, they can count on a third of it.
fn shorten_paths(columns: &mut [Column], width: usize) {
    let width_of = |is_among: &dyn Fn(&str) -> bool| -> usize {
        columns.iter().filter(|column| is_among(column.name)).map(Column::width).sum()
    };
    let fixed = width_of(&|name| !TEXTS.contains(&name) && !PATHS.contains(&name)) + GAP * columns.len();
    let room = width.saturating_sub(fixed);
    let for_paths =
        room.saturating_sub(width_of(&|name| TEXTS.contains(&name))).max(room / 3).max(MIN_PATH_COLUMNS);
    for column in columns.iter_mut().filter(|column| PATHS.contains(&column.name)) {
        column.cells.iter_mut().for_each(|path| *path = end_of(path, for_paths));
    }
}

/// As much of the end of `path` as fits `width`, from a separator if there is one.
pub(super) fn end_of(path: &str, width: usize) -> String {
    if display_width(path) <= width {
        return path.to_owned();
    }
    let (end, _) = path.unicode_truncate_start(width.saturating_sub(1));
    format!("…{}", end.find(['/', '\\']).map_or(end, |separator| &end[separator..]))
}
