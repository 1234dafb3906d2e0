//! `raw sessions cat`

use std::io::Write;

use super::item_json::ItemDocument;
use crate::catch_up::Purpose;
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::model::error::Error;
use crate::store::Attachment;

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(help = super::ID_HELP)]
    id: String,
    /// The item's anchor, such as 34-6811a53a, its number, or an attachment's name. `show` prints them
    anchor: String,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let store = &context.store.exact();
    let screen = context.screen;
    let id = context.caught_up_session(&args.id, Purpose::Read)?.id;
    let content = match store.attachments(id)?.into_iter().find(|attachment| attachment.name == args.anchor) {
        Some(Attachment { name, content }) => {
            let content =
                content.ok_or_else(|| Error::DamagedRow { id, what: format!("attachment {name}") })?;
            if json {
                return screen.json(&serde_json::json!({ "name": name, "text": store.text(&content)? }));
            }
            content
        }
        None => {
            let item = store.item(id, store.resolve_item(id, &args.anchor)?)?;
            if json {
                // Check that all the content can be read, so that an error does not leave half a document
                // printed.
                store.chunks(&item.message.content).try_for_each(|chunk| chunk.map(drop))?;
                return screen.json(&ItemDocument::new(store, &item, true));
            }
            item.message.content
        }
    };
    let mut out = screen.writer();
    for chunk in store.chunks(&content) {
        out.write_all(&chunk?)?;
    }
    Ok(out.flush()?)
}
