//! Telling a prompt that only says to go on from one that says what is wanted.

/// A longer prompt says something, whatever its words.
const MAX_WORDS: usize = 10;
/// The words that agree, or that point at what was said before.
const ASSENT: &str = "agree agreed ahead alright approve approved both continue cool correct exactly fine go going good great \
    it k lgtm nice ok okay option perfect please pls plz proceed sure that them these this those y ya yea yeah yep yes yup \
    ja oui si sí sim vale да давай 好 好的 是 是的 可以 继续 はい お願いします 続けて 네 응";
/// The words that say nothing new beside those.
const FILLER: &str = "a again all and apply b c can carry changes d do first fix for i implement is just keep last let lets \
    looks make now of on one plan right s second so sounds thank thanks the then third to too try way we well with works you";

/// Whether `prompt` is one such as "yes, do that" or "option 2".
pub(crate) fn is_go_ahead(prompt: &str) -> bool {
    let prompt = prompt.to_lowercase();
    let words = prompt.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    let words = Vec::from_iter(words.take(MAX_WORDS + 1));
    let assents = |word: &&str| word.parse::<u8>().is_ok() || ASSENT.split(' ').any(|known| known == *word);
    let is_filler = |word: &&str| FILLER.split(' ').any(|known| known == *word);
    words.is_empty()
        || words.len() <= MAX_WORDS
            && words.iter().any(assents)
            && words.iter().all(|word| assents(word) || is_filler(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_prompt_with_no_word_of_its_own_is_a_go_ahead() {
        for prompt in ["Yes, do that.", "ok let's go with option 2", "👍", "继续", "fix them all"] {
            assert!(is_go_ahead(prompt), "{prompt}");
        }
        for prompt in ["fix lint", "first", "yes, but keep the cache", "no", "/review", "修复登录"] {
            assert!(!is_go_ahead(prompt), "{prompt}");
        }
    }
}
