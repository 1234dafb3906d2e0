//! The options that say how far from the current folder a command reaches.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::store::Scope;

// Clap would take a doc comment on these structs for the command's own.
#[derive(clap::Args, Clone, Copy, Default, PartialEq)]
#[group(id = "reach", multiple = false)]
pub(super) struct ScopeArgs {
    /// Which sessions to include: those of this directory, of this Git worktree, of this repository with all its
    /// worktrees, or all
    #[arg(long, value_parser = scope_among(["directory", "worktree", "repo", "all"]))]
    scope: Option<Scope>,
    /// The same as --scope repo
    #[arg(long)]
    repo: bool,
    /// The same as --scope all
    #[arg(long, alias = "all-projects")]
    all: bool,
}

// This is for the commands that take a repository whole or not at all.
#[derive(clap::Args, Clone, Copy)]
#[group(id = "reach", multiple = false)]
pub(super) struct RepoOrAll {
    /// Which sessions to include: those of this Git repository (outside Git, of this folder), or all
    #[arg(long, value_parser = scope_among(["repo", "all"]))]
    scope: Option<Scope>,
    /// The same as --scope repo
    #[arg(long)]
    repo: bool,
    /// The same as --scope all
    #[arg(long)]
    all: bool,
}

impl ScopeArgs {
    pub(super) fn given(self) -> Option<Scope> {
        self.scope.or(self.repo.then_some(Scope::Repo)).or(self.all.then_some(Scope::All))
    }

    /// The option that was given, after a space, for a command that a hint prints.
    pub(super) fn as_option(self) -> &'static str {
        match self.given() {
            None => "",
            Some(Scope::Directory) => " --scope directory",
            Some(Scope::Worktree) => " --scope worktree",
            Some(Scope::Repo) => " --repo",
            Some(Scope::All) => " --all",
        }
    }
}

impl RepoOrAll {
    pub(super) fn given(self) -> Option<Scope> {
        ScopeArgs { scope: self.scope, repo: self.repo, all: self.all }.given()
    }

    pub(super) fn is_all(self) -> bool {
        self.given() == Some(Scope::All)
    }
}

fn scope_among<const N: usize>(names: [&'static str; N]) -> impl TypedValueParser<Value = Scope> {
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value::<Scope>(name.into()))
}
