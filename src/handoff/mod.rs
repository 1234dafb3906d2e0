//! Handing a session to another agent. Its context is repaired in the same way as for raw's own requests.

mod fit;

pub(crate) use self::fit::LeftOut;
use crate::agent::{Failure, check_workspace, provider};
use crate::import::formats::writing::Handed;
use crate::import::handoff::{self, Resumable, Target};
use crate::model::dialogue::Step;
use crate::model::id::NodeId;
use crate::store::{Session, Store};

/// The default budget. Beside an agent's own prompt and tools, it leaves room to work in a 200,000-token
/// window.
pub(crate) const DEFAULT_TOKENS: usize = 150_000;

pub(crate) struct HandedOver {
    pub(crate) resumable: Resumable,
    /// False if the agent goes on under an id that it had for the session already.
    pub(crate) is_new: bool,
    /// The agent's own transcript had been deleted, and has been put back.
    pub(crate) is_restored: bool,
    pub(crate) left_out: LeftOut,
}

/// Refuses a session of an excluded folder. A brief also goes to a model, so both kinds of handoff check
/// this.
pub(crate) fn check_not_excluded(store: &Store, session: &Session) -> Result<(), Failure> {
    if store.is_excluded(&session.workspace)? { Err(Failure::Excluded) } else { Ok(()) }
}

/// Writes the session as a transcript of `target`. If no budget is given and the agent has an up-to-date
/// copy, that copy is reused, unless it holds a secret that has since been redacted. A copy that was deleted is restored.
pub(crate) fn hand_over(
    store: &Store,
    session: &Session,
    node: Option<NodeId>,
    target: &Target,
    tokens: Option<usize>,
) -> Result<HandedOver, Failure> {
    check_workspace(session.id, &session.workspace)?;
    check_not_excluded(store, session)?;
    if tokens.is_none() {
        let is_restored = target.restore_copy(store, session.id, node)?;
        for resumable in handoff::resumable(store, session.id, node)? {
            if resumable.copy.source == target.name() && !store.has_redacted_secret(&resumable.copy.path)? {
                return Ok(HandedOver {
                    resumable,
                    is_new: false,
                    is_restored,
                    left_out: LeftOut::default(),
                });
            }
        }
    }
    // The transcript goes to a model, so its secrets are masked even if the caller's handle shows them.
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
    Ok(HandedOver { resumable, is_new: true, is_restored: false, left_out })
}
