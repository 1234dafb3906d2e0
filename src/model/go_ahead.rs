//! Telling a prompt that only says to go on from one that says what is wanted.

/// A longer prompt says something, whatever its words.
const MAX_WORDS: usize = 10;
/// The words of assent, and those that refer to what was said before.
const WORDS: &str = "a again agree agreed ahead all alright and apply approve approved b both c can carry change changes \
    continue cool correct d do exactly fine first fix for go going good great i implement is it just k keep last let lets \
    lgtm looks make nice now of ok okay on one option perfect plan please pls plz proceed right s second so sounds sure \
    thank thanks that the them then these third this those to too try up way we well with works y ya yea yeah yep yes you \
    yup ja oui si sí sim vale да давай 好 好的 是 是的 可以 继续 はい お願いします 続けて 네 응";
/// These also start real requests, such as "again" or "change", so they need another word beside them.
const NOT_ALONE: [&str; 5] = ["again", "change", "changes", "first", "second"];

/// Whether `prompt` is one such as "yes, do that" or "option 2".
pub(crate) fn is_go_ahead(prompt: &str) -> bool {
    let prompt = prompt.to_lowercase();
    let words = prompt.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    let words = Vec::from_iter(words.take(MAX_WORDS + 1));
    let is_empty_word =
        |word: &&str| word.parse::<u8>().is_ok() || WORDS.split(' ').any(|known| known == *word);
    words.len() <= MAX_WORDS
        && words.iter().all(is_empty_word)
        && !matches!(words[..], [only] if NOT_ALONE.contains(&only))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_prompt_with_no_word_of_its_own_is_a_go_ahead() {
        for prompt in ["Yes, do that.", "ok let's go with option 2", "👍", "继续", "fix them all"] {
            assert!(is_go_ahead(prompt), "{prompt}");
        }
        for prompt in ["fix lint", "yes, but keep the cache", "no", "/review", "修复登录"] {
            assert!(!is_go_ahead(prompt), "{prompt}");
        }
    }
}
