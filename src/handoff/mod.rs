//! Handing a session to another agent, with the repair that raw's own requests get.

mod fit;

pub(crate) use self::fit::LeftOut;
use crate::agent::{Failure, check_workspace, provider};
use crate::import::formats::writing::Handed;
use crate::import::handoff::{self, Resumable, Target};
use crate::model::dialogue::Step;
use crate::model::id::NodeId;
use crate::store::{Session, Store};

/// With an agent's own prompt and tools, this leaves room to work in a window of 200,000.
pub(crate) const DEFAULT_TOKENS: usize = 150_000;

pub(crate) struct HandedOver {
    pub(crate) resumable: Resumable,
    /// False if the agent had the session already, so that nothing was written.
    pub(crate) is_new: bool,
    pub(crate) left_out: LeftOut,
}

/// A brief is for a model too, so this comes before either kind of handoff.
pub(crate) fn check_not_excluded(store: &Store, session: &Session) -> Result<(), Failure> {
    if store.is_excluded(&session.workspace)? { Err(Failure::Excluded) } else { Ok(()) }
}

/// With no `tokens`, a copy that the agent has already will do, unless it holds something that was redacted since.
pub(crate) fn hand_over(
    store: &Store,
    session: &Session,
    node: Option<NodeId>,
    target: &Target,
    tokens: Option<usize>,
) -> Result<HandedOver, Failure> {
    check_workspace(session.id, &session.workspace)?;
    check_not_excluded(store, session)?;
    for resumable in handoff::resumable(store, session.id, node)? {
        let will_do = tokens.is_none() && resumable.copy.source == target.name();
        if will_do && !store.has_redacted_secret(&resumable.copy.path)? {
            return Ok(HandedOver { resumable, is_new: false, left_out: LeftOut::default() });
        }
    }
    // It is for a model, so its secrets are masked whatever the caller may see.
    let store = &store.with_secrets_masked();
    let (context, mark) = store.context_to_hand(session.id, node)?;
    let session = &store.session(session.id)?;
    let (context, mut left_out) = fit::fit(store, session, context, tokens.unwrap_or(DEFAULT_TOKENS))?;
    let steps = provider::portable(store, &context)?;
    if steps.is_empty() {
        return Err(Failure::NothingToHandOver);
    }
    left_out.images -= steps.iter().map(Step::count_images).sum::<usize>();
    let resumable = target.receive(store, &Handed { session, steps: &steps, mark })?;
    Ok(HandedOver { resumable, is_new: true, left_out })
}
