//! Holds the order of the layers that ARCHITECTURE.md describes. A module may use only those listed before it.

use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};

/// Each folder under `src/`, with its modules from the lowest to the highest.
const LAYERS: [(&str, &str); 4] = [
    (
        "",
        "sys model codec store transcript versions blame config import export sync filters catch_up lookup agent handoff front",
    ),
    (
        "store",
        "db payload view query secrets read ledger search answers sources write originals fork redact findings merge \
         upgrade maintain journal replica open setters",
    ),
    ("import", "error report budget source draft sink formats find kept restore handoff run"),
    ("front", "problem typed secrets resume handoff upkeep mcp acp dashboard terminal cli"),
];

/// A source file, with every path that it names.
struct Source {
    module: Vec<String>,
    paths: Vec<Vec<String>>,
}

impl Source {
    fn add_use(&mut self, start: &[String], tree: &syn::UseTree) {
        let with = |name: &syn::Ident| [start, &[name.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.add_use(&with(&path.ident), &path.tree),
            syn::UseTree::Group(group) => group.items.iter().for_each(|tree| self.add_use(start, tree)),
            syn::UseTree::Name(name) => self.paths.push(with(&name.ident)),
            syn::UseTree::Rename(rename) => self.paths.push(with(&rename.ident)),
            syn::UseTree::Glob(_) => self.paths.push(start.to_vec()),
        }
    }

    /// The paths into this crate, each from the crate's root.
    fn own_paths(&self) -> impl Iterator<Item = Vec<String>> {
        self.paths.iter().filter_map(|path| {
            let levels_up = path.iter().take_while(|name| *name == "super").count();
            match path[0].as_str() {
                "crate" => Some(path[1..].to_vec()),
                "super" => Some([&self.module[..self.module.len() - levels_up], &path[levels_up..]].concat()),
                _ => None,
            }
        })
    }
}

impl Visit<'_> for Source {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// `pub(in crate::store)` names a module, but does not use it.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    /// The only modules with a body in their parent's file are unit tests and the embedded migrations.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}
}

fn sources_in(folder: &Path, module: &[String]) -> Vec<Source> {
    let mut sources = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let is_folders_own = ["mod", "lib", "main"].contains(&name.as_str());
        let module = if is_folders_own { module.to_vec() } else { [module, &[name]].concat() };
        if path.is_dir() {
            sources.extend(sources_in(&path, &module));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let mut source = Source { module, paths: Vec::new() };
            source.visit_file(&syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap());
            sources.push(source);
        }
    }
    sources
}

fn sources() -> Vec<Source> {
    sources_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[])
}

/// The name that follows `folder` in `path`.
fn child_of<'a>(folder: &str, path: &'a [String]) -> Option<&'a str> {
    match path {
        [child, ..] if folder.is_empty() => Some(child),
        [parent, child, ..] if parent == folder => Some(child),
        _ => None,
    }
}

#[test]
fn a_module_uses_only_the_layers_below_it() {
    let mut faults = Vec::new();
    for source in sources() {
        let module = source.module.join("::");
        for (folder, order) in LAYERS {
            let level_of = |name: &str| order.split_whitespace().position(|layer| layer == name);
            let Some(layer) = child_of(folder, &source.module) else { continue };
            let level = level_of(layer).unwrap_or_else(|| panic!("{module} is in no layer"));
            for path in source.own_paths() {
                if child_of(folder, &path).and_then(level_of).is_some_and(|used| used > level) {
                    faults.push(format!("{module} uses {}", path.join("::")));
                }
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn only_the_store_uses_sqlite() {
    let users = sources().into_iter().filter(|source| source.paths.iter().any(|path| path[0] == "rusqlite"));
    let mut layers: Vec<String> = users.map(|source| source.module[0].clone()).collect();
    layers.dedup();
    assert_eq!(layers, ["store"]);
}
