//! How much equal text it takes to conclude something.
//!
//! The weight of a text is the bytes of its tokens, so spaces and quotes count for nothing. `return total` weighs 11.

/// A line with less says nothing of who wrote or removed it.
pub(super) const TELLING: usize = 12;
/// A run of this much, about a whole line, is in its right place.
pub(super) const PLACED: usize = 32;
/// This much is seldom written twice by chance.
pub(super) const UNUSUAL: usize = 40;
/// It takes this much to guess that text was taken from an answer, and for guesses to name a session for a commit.
pub(super) const WORTH_A_GUESS: usize = 80;
/// A run of this much is the edit's, even if the rest of that edit is not in the file.
pub(super) const CERTAIN: usize = 160;
