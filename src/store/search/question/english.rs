//! What a question needs to know of English beyond its stems.

use crate::store::search::terms;

/// The words that hold a question together and say nothing of its subject.
const FILLER: &str = "a about after again all also am an and another any anything are as at be because been before \
    being between both but by can could d did didn do does doesn doing don done during each either else ever for from \
    had has have having he her here hers herself him himself his how i if in into is isn it its itself just ll m many \
    may me might mine more most much must my myself no nor not of off on once only onto or other our ours out over own \
    please re s shall she should so some something such t than that the their theirs them themselves then there these \
    they this those through to too under until up upon us ve very was wasn we were what whatever when where whether \
    which while who whom whose why will with within would you your yours";

/// The forms of one word that no stemmer joins. "What did we choose?" is answered by "we chose".
const IRREGULAR: &str = "become became, begin began begun, bind bound, break broke broken, bring brought, build built, \
    buy bought, catch caught, child children, choose chose chosen, come came, deal dealt, draw drew drawn, \
    drive drove driven, eat ate eaten, fall fell fallen, feel felt, find found, fly flew flown, \
    forget forgot forgotten, freeze froze frozen, get got gotten, give gave given, go went gone, grow grew grown, \
    hang hung, hear heard, hide hid hidden, hold held, index indices, keep kept, know knew known, lead led, \
    leave left, lose lost, make made, mean meant, meet met, override overrode overridden, \
    overwrite overwrote overwritten, pay paid, person people, rebuild rebuilt, rerun reran, \
    rewrite rewrote rewritten, run ran, say said, see saw seen, sell sold, send sent, show shown, sleep slept, \
    speak spoke spoken, spend spent, stick stuck, take took taken, teach taught, tell told, think thought, \
    throw threw thrown, understand understood, undo undid undone, wake woke woken, win won, write wrote written";

pub(super) fn is_stop_word(word: &str) -> bool {
    FILLER.split(' ').any(|filler| filler == word)
}

/// The other forms of the word with this stem, if it is irregular.
pub(super) fn other_forms(stem: &str) -> impl Iterator<Item = &'static str> {
    let is_it =
        move |form: &str| form.as_bytes().first() == stem.as_bytes().first() && terms::stem(form) == stem;
    let forms = IRREGULAR.split(", ").find(|forms| forms.split(' ').any(is_it));
    forms.into_iter().flat_map(|forms| forms.split(' ')).filter(move |form| !is_it(form))
}
