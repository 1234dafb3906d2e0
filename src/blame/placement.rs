//! Finding where one text is within another, after a formatter and other edits have been at it.
//!
//! This is greedy tiling: the longest runs of equal tokens are taken first, and each token is used once. So a line such
//! as `return None` goes where its neighbours are, and nowhere else.

use std::cmp::Reverse;
use std::ops::{Range, RangeInclusive};

use rustc_hash::{FxHashMap, FxHashSet};

use super::tokens::Text;
use super::weights;

/// How many brackets in a row a formatter may have added or dropped.
const MAX_SKIPPED: usize = 3;
/// The most places at which a line is tried. It bounds the work on a file that repeats itself.
const MAX_PLACES: usize = 256;
/// A line that has been found is tried elsewhere only if it has at most this many places.
const MAX_OTHER_PLACES: usize = 8;
/// The same bound for a text that is put everywhere.
const MAX_PLACES_OF_A_REPLACEMENT: usize = 4096;

/// The file that texts are looked for in.
pub(super) struct Target {
    pub(super) text: Text,
    /// Where each token is.
    places: FxHashMap<u64, Vec<u32>>,
    /// The lines of each import, by the hash of its names. `None` if several imports have those.
    imports: FxHashMap<u64, Option<Range<usize>>>,
}

/// The text that is looked for.
pub(super) struct Source<'a> {
    pub(super) text: &'a Text,
    /// It may start and end in the middle of a line.
    pub(super) is_fragment: bool,
    /// It may be in any number of places.
    pub(super) is_everywhere: bool,
}

/// A line of the target that comes from the source.
pub(super) struct Placed {
    pub(super) line: usize,
    pub(super) source_lines: RangeInclusive<usize>,
    /// The tokens of the line that the source has, unless it has them all.
    pub(super) part: Option<Range<usize>>,
    /// The weight of the source's tokens in this line, and that of the whole run that it is in.
    pub(super) weight: usize,
    pub(super) run_weight: usize,
    /// The run fits another place just as well.
    pub(super) is_tied: bool,
}

/// Equal tokens in a row, as pairs of an index in the source and one in the target.
struct Run {
    pairs: Vec<(u32, u32)>,
    source: Range<usize>,
    target: Range<usize>,
    weight: usize,
}

impl<'a> Source<'a> {
    /// A text of whole lines that is in one place.
    pub(super) fn whole(text: &'a Text) -> Self {
        Self { text, is_fragment: false, is_everywhere: false }
    }
}

impl Target {
    pub(super) fn new(text: Text) -> Self {
        let mut places = FxHashMap::<u64, Vec<u32>>::default();
        for (index, token) in text.tokens.iter().enumerate() {
            places.entry(token.hash).or_default().push(index as u32);
        }
        let mut imports = FxHashMap::default();
        for (names, lines) in &text.imports {
            imports.entry(*names).and_modify(|lines| *lines = None).or_insert(Some(lines.clone()));
        }
        Self { text, places, imports }
    }

    /// The lines that come from `source`. Of two places that fit equally, that with the higher `preference` for its lines
    /// is taken.
    pub(super) fn place(&self, source: &Source, preference: impl Fn(usize) -> u8) -> Vec<Placed> {
        let rank = |run: &Run| {
            (run.weight, self.lines_of(run).map(|line| usize::from(preference(line))).sum::<usize>())
        };
        let mut runs = Vec::from_iter(self.runs(source).into_iter().map(|run| (rank(&run), run)));
        runs.sort_by_key(|(rank, run)| Reverse((*rank, run.target.start)));
        let mut equals = FxHashMap::<_, usize>::default();
        for (rank, run) in &runs {
            *equals.entry((*rank, run.source.clone())).or_default() += 1;
        }

        let solid_weight = weights::PLACED.min(source.text.weight(0..source.text.tokens.len()) / 3);
        let mut is_used = vec![false; source.text.tokens.len()];
        let mut taken = FxHashSet::default();
        let mut placed = Vec::new();
        for (rank, run) in &runs {
            let is_tied = !source.is_everywhere && equals[&(*rank, run.source.clone())] > 1;
            for line in self.lines_of(run) {
                let Some((tokens, part)) = self.match_in_line(source, run, line) else { continue };
                let is_solid = run.weight >= solid_weight || self.is_unique(line);
                let is_free = source.is_everywhere
                    || !is_used[tokens.clone()].contains(&true) && !taken.contains(&line);
                // A piece of a line, such as `True`, does not tell which of several places is meant.
                if !is_solid || !is_free || is_tied && part.is_some() {
                    continue;
                }
                is_used[tokens.clone()].fill(true);
                taken.insert(line);
                // A bracket that the source lacks goes with the token before it.
                let ends = [tokens.start.min(tokens.end - 1), tokens.end - 1];
                let [first, last] = ends.map(|index| source.text.tokens[index].line());
                let weight = source.text.weight(tokens);
                placed.push(Placed {
                    line,
                    source_lines: first..=last,
                    part,
                    weight,
                    run_weight: run.weight,
                    is_tied,
                });
            }
        }
        placed.extend(self.sorted_imports(source.text).filter(|placed| !taken.contains(&placed.line)));
        placed
    }

    /// The lines of the imports that have the same names as one of the source's, in any order.
    fn sorted_imports(&self, source: &Text) -> impl Iterator<Item = Placed> {
        source.imports.iter().flat_map(move |(names, own)| {
            let run_weight = own.clone().map(|line| source.weight_of_line(line)).sum();
            self.imports.get(names).cloned().flatten().unwrap_or_default().map(move |line| Placed {
                line,
                source_lines: own.start..=own.end - 1,
                part: None,
                weight: self.text.weight_of_line(line),
                run_weight,
                is_tied: false,
            })
        })
    }

    /// The runs that start from the rarest token of each of the source's lines.
    fn runs(&self, &Source { text: source, is_everywhere, .. }: &Source) -> Vec<Run> {
        let max_places =
            if is_everywhere && source.lines.len() == 1 { MAX_PLACES_OF_A_REPLACEMENT } else { MAX_PLACES };
        let rarest = |line: usize| {
            let places = source
                .core(line)
                .filter_map(|index| Some((index, self.places.get(&source.tokens[index].hash)?)));
            places.min_by_key(|(_, places)| places.len())
        };
        let seeds = Vec::from_iter((0..source.lines.len()).map(rarest));
        // For each line's seed, the places at which a run has it already.
        let mut found = vec![FxHashSet::default(); seeds.len()];
        let mut runs = Vec::new();
        let mut order =
            Vec::from_iter(seeds.iter().enumerate().filter_map(|(line, seed)| Some((line, (*seed)?))));
        order.sort_by_key(|(_, (_, places))| places.len());
        for (line, (seed, places)) in order {
            if !found[line].is_empty() && places.len() > MAX_OTHER_PLACES {
                continue;
            }
            for &place in places.iter().take(max_places) {
                if found[line].contains(&place) {
                    continue;
                }
                let Some(run) = self.run_through(source, seed, place as usize) else { continue };
                for &(index, place) in &run.pairs {
                    let line = source.tokens[index as usize].line();
                    if seeds[line].is_some_and(|(seed, _)| seed == index as usize) {
                        found[line].insert(place);
                    }
                }
                runs.push(run);
            }
        }
        runs
    }

    /// The run through one pair of equal tokens. `None` if it does not have all of that line of the source.
    fn run_through(&self, source: &Text, index: usize, place: usize) -> Option<Run> {
        let from_there = |step| {
            let next = move |&pair: &(usize, usize)| self.next_pair(source, pair, step);
            std::iter::successors(Some((index, place)), next)
                .map(|(index, place)| (index as u32, place as u32))
        };
        let core = source.core(source.tokens[index].line());
        let has_line = from_there(-1).any(|(index, _)| index as usize <= core.start)
            && from_there(1).any(|(index, _)| index as usize + 1 >= core.end);
        if !has_line {
            return None;
        }
        let mut pairs = Vec::from_iter(from_there(-1).skip(1));
        pairs.reverse();
        pairs.extend(from_there(1));
        let (first, last) = (*pairs.first()?, *pairs.last()?);
        let tokens = first.0 as usize..last.0 as usize + 1;
        let weight = source.weight(tokens.clone());
        Some(Run { pairs, source: tokens, target: first.1 as usize..last.1 as usize + 1, weight })
    }

    /// The next pair of equal tokens in the direction of `step`. Brackets on one side may be passed over.
    fn next_pair(
        &self,
        source: &Text,
        (index, place): (usize, usize),
        step: isize,
    ) -> Option<(usize, usize)> {
        let seek = |text: &Text, mut at: usize, wanted: u64| {
            for _ in 0..=MAX_SKIPPED {
                let token = text.tokens.get(at)?;
                if token.hash == wanted {
                    return Some(at);
                }
                at = at.checked_add_signed(step).filter(|_| token.is_bracket)?;
            }
            None
        };
        let (index, place) = (index.checked_add_signed(step)?, place.checked_add_signed(step)?);
        let (own, other) = (source.tokens.get(index)?, self.text.tokens.get(place)?);
        (seek(&self.text, place, own.hash).map(|place| (index, place)))
            .or_else(|| seek(source, index, other.hash).map(|index| (index, place)))
    }

    /// The source's tokens in one line of a run, and the part of the line that they are unless they are all of it.
    /// `None` if the line is not the source's, because the two differ somewhere within it.
    fn match_in_line(
        &self,
        source: &Source,
        run: &Run,
        line: usize,
    ) -> Option<(Range<usize>, Option<Range<usize>>)> {
        let all = self.text.lines[line].tokens.clone();
        let core = self.text.core(line);
        let [start, end] =
            [all.start, all.end].map(|edge| run.pairs.partition_point(|&(_, place)| (place as usize) < edge));
        let after_last = run.pairs[end.checked_sub(1)?].0 as usize + 1;
        let tokens =
            if start < end { run.pairs[start].0 as usize..after_last } else { after_last..after_last };

        let source_core = |index: usize| source.text.core(source.text.tokens[index].line());
        let splits_source_line = start == 0 && source_core(run.source.start).start < run.source.start
            || end == run.pairs.len() && source_core(run.source.end - 1).end > run.source.end;
        if core.is_empty() || splits_source_line {
            return None;
        }
        let (lacks_start, lacks_end) = (run.target.start > core.start, run.target.end < core.end);
        if !lacks_start && !lacks_end {
            return (!self.is_rewritten(line, source.text, &run.pairs[start..end])).then_some((tokens, None));
        }
        let is_edge = (!lacks_start || run.source.start == 0)
            && (!lacks_end || run.source.end == source.text.tokens.len());
        let part = run.target.start.max(all.start)..run.target.end.min(all.end);
        (source.is_fragment && is_edge).then_some((tokens, Some(part)))
    }

    /// Whether a line whose tokens are matched by `pairs` differs from the source in a way that is no formatter's work.
    fn is_rewritten(&self, line: usize, source: &Text, pairs: &[(u32, u32)]) -> bool {
        let Some((first, last)) = pairs.first().zip(pairs.last()) else { return false };
        let has_moved_brackets = (last.0 - first.0).min(last.1 - first.1) as usize >= pairs.len();
        let own = source.tokens[first.0 as usize].line();
        let is_one_line = own == source.tokens[last.0 as usize].line() && {
            let core = source.core(own);
            first.0 as usize <= core.start && core.end <= last.0 as usize + 1
        };
        let strings = source.lines[own].strings.zip(self.text.lines[line].strings);
        is_one_line
            && (has_moved_brackets
                || strings.is_some_and(|(one, other)| one != other && one != 0 && other != 0))
    }

    fn lines_of(&self, run: &Run) -> RangeInclusive<usize> {
        self.text.tokens[run.target.start].line()..=self.text.tokens[run.target.end - 1].line()
    }

    /// The hashes of the words in a line that the file has only a few times.
    pub(super) fn rare_words(&self, line: usize) -> impl Iterator<Item = u64> {
        let tokens =
            self.text.tokens[self.text.lines[line].tokens.clone()].iter().filter(|token| !token.is_bracket);
        tokens.map(|token| token.hash).filter(|hash| self.places[hash].len() <= MAX_OTHER_PLACES)
    }

    /// Whether a line has a word that no other line has.
    pub(super) fn is_unique(&self, line: usize) -> bool {
        let mut words = self.text.tokens[self.text.core(line)].iter().filter(|token| !token.is_bracket);
        words.any(|token| self.places[&token.hash].len() == 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers of the lines of `file` that come from `text`.
    fn lines(file: &str, text: &str, is_fragment: bool, is_everywhere: bool) -> Vec<usize> {
        let source = Source { text: &Text::of(text), is_fragment, is_everywhere };
        let mut lines =
            Vec::from_iter(Target::new(Text::of(file)).place(&source, |_| 0).iter().map(|it| it.line + 1));
        lines.sort_unstable();
        lines
    }

    #[test]
    fn what_formatters_change_does_not_matter() {
        for (written, formatted) in [
            ("x=round(a*(1+b),2)", "\u{feff}x = round(a * (1 + b), 2)\r\n"),
            ("send(host, 'port');", "send(\n    host,\n    \"port\",\n);"),
            ("send(\n  host,\n  port\n)", "send(host, port)"),
            ("v.map(|a| a + 1).sum()", "v.map(|a| {\n    a + 1\n})\n.sum()"),
            ("from a import z, y", "from a import (\n    y,\n    z,\n)"),
            ("type A = 'x' | 'y'", "type A =\n  | \"x\"\n  | \"y\";"),
            ("use b::{z, y};\nuse a::x;", "use a::x;\nuse b::{y, z};"),
        ] {
            assert_eq!(
                lines(formatted, written, false, false),
                Vec::from_iter(1..=formatted.lines().count()),
                "{written}"
            );
        }
    }

    #[test]
    fn a_line_that_was_changed_in_any_other_way_is_not_found() {
        for changed in [
            "send(host)",
            "send(host, port, 1)",
            "send(port, host)",
            "x = send(host, port)",
            "send(host, port2)",
        ] {
            assert_eq!(lines(changed, "send(host, port)", false, false), [0; 0], "{changed}");
        }
    }

    #[test]
    fn moved_brackets_and_changed_strings_are_no_formatting() {
        for (written, changed) in [
            ("x = (a + b) * c", "x = a + (b * c)"),
            (r#"x = ",""#, r#"x = ";""#),
            (r#"f("a b")"#, r#"f("a", "b")"#),
        ] {
            assert_eq!(lines(changed, written, false, false), [0; 0], "{changed}");
        }
    }

    #[test]
    fn a_repeated_line_goes_where_its_neighbours_are() {
        assert_eq!(
            lines(
                "fn a() {\nnew();\nend();\n}\nfn b() {\n}\n",
                "fn a() {\nold();\nend();\n}\n",
                false,
                false
            ),
            [1, 3, 4]
        );
    }

    #[test]
    fn a_fragment_must_be_whole_words_in_a_known_place() {
        for (file, is_everywhere, expected) in [
            ("a = True\nb = 1\n", false, &[1][..]),
            ("a = Truest\n", false, &[]),
            ("a = True\nb = True\n", false, &[]),
            ("a = True\nisTrue()\n", true, &[1, 2]),
        ] {
            assert_eq!(lines(file, "True", true, is_everywhere), expected, "{file}");
        }
    }

    #[test]
    fn a_file_of_one_repeated_line_is_found_whole() {
        let file = "same line\n".repeat(2000);
        assert_eq!(lines(&file, &file, false, false).len(), 2000);
    }
}
