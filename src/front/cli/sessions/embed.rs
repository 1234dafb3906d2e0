//! `raw sessions embed`

use std::path::{Path, PathBuf};

use crate::front::cli::context::Context;
use crate::front::cli::model_hub::{self, DEFAULT_MODEL};
use crate::front::problem::Problem;
use crate::store::Embeddings;
use crate::sys::human;
use crate::sys::printable::printable_line;

const EXAMPLES: &str = "\
A model that is named is downloaded from huggingface.co, once. None of your history is sent anywhere.
From then on new prose is embedded as it comes, and a search weighs meaning as well as words.

Examples:
  raw sessions embed                    Download the default model (24 MB), and embed your history
  raw sessions embed ~/models/minilm    Use a model that is in a folder
  raw sessions embed --off              Search by words alone again";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A folder, or a name such as Xenova/all-MiniLM-L6-v2. By default, the model of last time or else that one
    #[arg(conflicts_with = "other")]
    model: Option<PathBuf>,
    /// Only say whether search by meaning is on
    #[arg(long, group = "other")]
    status: bool,
    /// Switch search by meaning off, but keep the vectors
    #[arg(long, group = "other")]
    off: bool,
    /// Switch search by meaning off, and delete the vectors
    #[arg(long, group = "other")]
    remove: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    if args.off {
        store.stop_embedding()?;
    } else if args.remove {
        store.remove_embeddings()?;
    } else if !args.status {
        let earlier = store.embeddings()?.model.map(|folder| model_hub::name_of(&folder).unwrap_or(folder));
        let folder = folder_of(&args.model.or(earlier).unwrap_or(DEFAULT_MODEL.into()), context)?;
        context.catch_up();
        store.embed_with(folder, screen.progress("embedding").reporter())?;
    }
    let embeddings = store.embeddings()?;
    if json { screen.json(&embeddings) } else { screen.print(summary(&embeddings)) }
}

/// A folder that exists wins over a model of the same name.
fn folder_of(model: &Path, context: &Context) -> Result<PathBuf, Problem> {
    if model.is_dir() {
        return Ok(model.to_owned());
    }
    match model.to_str().filter(|name| model_hub::is_name(name)) {
        Some(name) => model_hub::fetch(name, &context.screen),
        None => {
            Err(Problem::usage(format!("{} is neither a folder nor the name of a model", model.display()))
                .hint(format!("a name has an owner and a slash, as in {DEFAULT_MODEL}")))
        }
    }
}

fn summary(Embeddings { model, is_on, vectors, due }: &Embeddings) -> String {
    let Some(folder) = model else {
        return "Search by meaning is off. `raw sessions embed` switches it on.".into();
    };
    let state = if *is_on { "on" } else { "off" };
    let vectors = human::count(*vectors, "vector");
    let due = if *due > 0 { format!(" Up to {} more are due.", human::grouped(*due)) } else { String::new() };
    format!(
        "Search by meaning is {state}, with {vectors} from the model in {}.{due}",
        printable_line(folder.display())
    )
}
