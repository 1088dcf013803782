//! Changes to a file as marked lines.

use askgate_common::patch::Mark;
use askgate_common::text::counted;
use similar::{ChangeTag, TextDiff};

pub type Lines = Vec<(Mark, String)>;

/// If more lines than this differ or lie between those that do, all of the old ones come first and then all of the
/// new. A time limit would be kinder, but each relay must come to the same digest.
const MOST_COMPARED: usize = 2000;
/// The unchanged lines that are shown on each side of a change.
const CONTEXT: usize = 3;
/// A replacement that occurs more often is shown in these first places only.
const MOST_PLACES: usize = 5;
/// In bytes. The lines around a replacement in a minified file would bury it.
const LONGEST_CONTEXT: usize = 4000;

/// The lines of two texts, each marked as removed, added or kept.
pub fn diff(old: &str, new: &str) -> Lines {
    let [old, new]: [Vec<&str>; 2] = [old, new].map(|text| text.split_inclusive('\n').collect());
    let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let end =
        old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(old, new)| old == new).count();
    let (removed, added) = (&old[start..old.len() - end], &new[start..new.len() - end]);
    let marked =
        |mark: Mark, lines: &[&str]| lines.iter().map(|line| (mark, without_end(line))).collect::<Lines>();
    let between = if removed.len() + added.len() > MOST_COMPARED {
        [marked(Mark::Removed, removed), marked(Mark::Added, added)].concat()
    } else {
        let line = |change: similar::Change<&str>| match change.tag() {
            ChangeTag::Delete => (Mark::Removed, without_end(change.value())),
            ChangeTag::Insert => (Mark::Added, without_end(change.value())),
            ChangeTag::Equal => (Mark::Kept, without_end(change.value())),
        };
        TextDiff::from_slices(removed, added).iter_all_changes().map(line).collect()
    };
    [marked(Mark::Kept, &old[..start]), between, marked(Mark::Kept, &old[old.len() - end..])].concat()
}

/// Like [`diff`], with a count in the place of the unchanged lines that are far from any change.
pub(crate) fn of_file(old: &str, new: &str) -> Lines {
    let lines = diff(old, new);
    let runs: Vec<_> = lines.chunk_by(|one, next| (one.0 == Mark::Kept) == (next.0 == Mark::Kept)).collect();
    let folded = |(at, run): (usize, &&[(Mark, String)])| {
        let [head, tail] =
            [at > 0, at + 1 < runs.len()].map(|has_neighbour| usize::from(has_neighbour) * CONTEXT);
        if run[0].0 != Mark::Kept || run.len() <= head + tail + 1 {
            return run.to_vec();
        }
        let gap = (Mark::Place, counted(run.len() - head - tail, "unchanged line"));
        [&run[..head], &[gap], &run[run.len() - tail..]].concat()
    };
    runs.iter().enumerate().flat_map(folded).collect()
}

/// A replacement with the lines around it in `file`, which then becomes what the edit leaves. Where the text is not
/// found just once, only the client knows what it will do, so the replacement stands alone.
pub(crate) fn of_replacement(file: &mut Option<String>, old: &str, new: &str, is_everywhere: bool) -> Lines {
    let Some(text) = file.take().filter(|_| !old.is_empty()) else { return diff(old, new) };
    let found: Vec<usize> = text.match_indices(old).map(|(at, _)| at).collect();
    let count = (Mark::Place, format!("the text occurs {} in the file", counted(found.len(), "time")));
    if found.is_empty() || found.len() > 1 && !is_everywhere {
        return [vec![count], diff(old, new)].concat();
    }
    let mut lines = Vec::from_iter(is_everywhere.then_some(count));
    let (mut places, mut shown_until) = (0, 0);
    for (earlier, at) in found.iter().copied().enumerate() {
        if at + old.len() <= shown_until {
            continue;
        }
        if places == MOST_PLACES {
            lines.push((Mark::Place, format!("and {} more like these", found.len() - earlier)));
            break;
        }
        let last = at + old.len() - 1;
        let start = text[..at].rmatch_indices('\n').nth(CONTEXT).map_or(0, |(end, _)| end + 1);
        let ends = text.bytes().enumerate().skip(last).filter(|(_, byte)| *byte == b'\n');
        let end = ends.map(|(end, _)| end + 1).nth(CONTEXT).unwrap_or(text.len());
        let around = if end - start > old.len() + LONGEST_CONTEXT { at..at + old.len() } else { start..end };
        lines.push((Mark::Place, format!("line {}", text[..around.start].matches('\n').count() + 1)));
        (places, shown_until) = (places + 1, around.end);
        lines.extend(diff(&text[around.clone()], &text[around].replace(old, new)));
    }
    // A short text that is replaced everywhere by a long one could fill the memory.
    *file =
        (found.len().saturating_mul(new.len()) <= text.len().max(1 << 20)).then(|| text.replace(old, new));
    lines
}

fn without_end(line: &str) -> String {
    line.strip_suffix('\n').unwrap_or(line).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::sign;

    fn numbers(count: usize) -> String {
        (1..=count).map(|number| format!("{number}\n")).collect()
    }

    fn drawn(lines: &Lines) -> String {
        lines.iter().map(|(mark, line)| format!("{}{line}", sign(*mark))).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn one_change_in_a_long_file_is_shown_with_its_neighbours() {
        let old = numbers(5000);
        assert_eq!(
            drawn(&of_file(&old, &old.replace("\n100\n", "\nnew\n"))),
            "@96 unchanged lines ·97 ·98 ·99 -100 +new ·101 ·102 ·103 @4897 unchanged lines"
        );
        assert_eq!(drawn(&of_file(&old, &old)), "@5000 unchanged lines");
        assert_eq!(drawn(&of_file("a\na\n", "a\n")), "·a -a");
    }

    #[test]
    fn each_replacement_finds_the_file_as_the_one_before_left_it() {
        let mut file = Some(numbers(20).replace("10", "ä10é"));
        let mut next = |old, new| drawn(&of_replacement(&mut file, old, new, false));
        assert_eq!(next("10é", "ten"), "@line 7 ·7 ·8 ·9 -ä10é +äten ·11 ·12 ·13");
        assert_eq!(next("ten\n11\n", "x\n"), "@line 7 ·7 ·8 ·9 -äten -11 +äx ·12 ·13 ·14");
        assert_eq!(next("1", "one"), "@the text occurs 9 times in the file -1 +one");
        assert_eq!(next("20", "end"), "-20 +end");
    }

    #[test]
    fn a_replacement_everywhere_is_counted() {
        let drawn = drawn(&of_replacement(&mut Some(numbers(99)), "0", "o", true));
        assert!(
            drawn.starts_with("@the text occurs 9 times in the file @line 7 ·7 ·8 ·9 -10 +1o ·11"),
            "{drawn}"
        );
        assert!(drawn.ends_with("-50 +5o ·51 ·52 ·53 @and 4 more like these"), "{drawn}");
    }
}
