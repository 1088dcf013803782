//! Glob matching that compiles nothing, since the hook is a new process for every call.

/// Whether `text` matches `pattern`, in which `*` stays within a path component and `**` spans them.
pub fn matches(pattern: &str, text: &str) -> bool {
    if pattern.starts_with('!') {
        // The matcher would read it as a negation.
        return matches(&format!("\\{pattern}"), text);
    }
    if text.is_ascii() || !pattern.contains(['?', '[']) {
        return fast_glob::glob_match(pattern, text);
    }
    // The matcher takes `?` and `[…]` for one byte, so each wider character gets a byte to stand for it.
    let wide: Vec<char> = pattern.chars().filter(|c| !c.is_ascii()).collect();
    let narrow = |c: char| match u8::try_from(c) {
        Ok(byte) if byte.is_ascii() => byte,
        _ => wide.iter().position(|w| *w == c).and_then(|at| u8::try_from(at + 0x80).ok()).unwrap_or(u8::MAX),
    };
    let narrowed = |text: &str| text.chars().map(narrow).collect::<Vec<u8>>();
    fast_glob::glob_match(narrowed(pattern), narrowed(text))
}

/// Like [`matches`], for text that is no path: `*` spans slashes too.
pub fn matches_text(pattern: &str, text: &str) -> bool {
    let flat = |text: &str| text.replace('/', "\0");
    matches(pattern, text) || (text.contains('/') && matches(&flat(pattern), &flat(text)))
}

/// As `fnmatch` does it for `find` and `grep`: like [`matches_text`], and braces are plain characters.
pub fn matches_shell(pattern: &str, text: &str) -> bool {
    matches_text(&pattern.replace('{', "\\{").replace('}', "\\}"), text)
}

/// Whether [`matches_shell`] reads the pattern as `fnmatch` would. It knows no `[:alpha:]`, and has escapes of its own.
pub fn is_portable(pattern: &str) -> bool {
    !["\\", "[:", "[=", "[."].iter().any(|mark| pattern.contains(mark))
        && fast_glob::validate(pattern.replace(['{', '}'], "")).is_ok()
}

pub fn is_special(c: char) -> bool {
    matches!(c, '*' | '?' | '[' | ']' | '{' | '}' | '\\')
}

/// The pattern that matches `text` alone.
pub fn escape(text: &str) -> String {
    text.chars().flat_map(|c| is_special(c).then_some('\\').into_iter().chain([c])).collect()
}

/// The globs that one with `{a,b}` stands for, unless they are very many, or mixed with escapes or classes.
pub fn choices(pattern: &str) -> Option<Vec<String>> {
    const MOST: usize = 128;
    let Some((before, after)) = pattern.split_once('}').filter(|_| pattern.contains('{')) else {
        return Some(vec![pattern.to_owned()]);
    };
    let (before, inner) = before.rsplit_once('{').filter(|_| !pattern.contains(['\\', '[']))?;
    let mut all: Vec<String> = Vec::new();
    for choice in inner.split(',') {
        let new = choices(&format!("{before}{choice}{after}"))?;
        all.extend(new.into_iter().filter(|one| !all.contains(one)).collect::<Vec<_>>());
        if all.len() > MOST {
            return None;
        }
    }
    Some(all)
}

/// Texts of which one is in every path that the pattern matches. They are far quicker to search for.
pub fn plain_texts(pattern: &str) -> Vec<String> {
    let longest = |choice: &String| {
        let simple = choice.split(['[', '{', '\\']).next().unwrap_or_default();
        simple.split(['*', '?', '/']).max_by_key(|text| text.len()).unwrap_or_default().to_owned()
    };
    choices(pattern).unwrap_or_else(|| vec![pattern.to_owned()]).iter().map(longest).collect()
}

/// False if no text matches both. It goes by their fixed starts and ends, so true may be wrong.
pub fn may_overlap(one: &str, other: &str) -> bool {
    let starts = [one, other].map(|pattern| pattern.split(is_special).next().unwrap_or_default());
    let ends = [one, other].map(|pattern| pattern.rsplit(is_special).next().unwrap_or_default());
    match (starts[0] == one, starts[1] == other) {
        (true, _) => matches(other, one),
        (_, true) => matches(one, other),
        _ => {
            (starts[0].starts_with(starts[1]) || starts[1].starts_with(starts[0]))
                && (ends[0].ends_with(ends[1]) || ends[1].ends_with(ends[0]))
        }
    }
}

pub fn validate(pattern: &str) -> Result<(), String> {
    fast_glob::validate(pattern)
        .map_err(|why| format!("{pattern:?} is no valid glob ({why}); escape with \\"))
}

/// For a pattern in which `*` stands for any text, and every other character for itself.
pub fn matches_stars(pattern: &str, text: &str) -> bool {
    matches_text(&pattern.split('*').map(escape).collect::<Vec<_>>().join("*"), text)
}

/// Whether a list of globs names the text. The last match wins, and a glob that starts with `!` takes the text back.
pub fn list_has(globs: &[String], text: &str) -> bool {
    let last = globs.iter().rfind(|glob| matches(glob.trim_start_matches('!'), text));
    last.is_some_and(|glob| !glob.starts_with('!'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_a_character_and_not_a_byte() {
        assert!(matches("??.md", "说明.md"));
        assert!(matches("[说写]?.md", "说明.md"));
        assert!(!matches("[写]?.md", "说明.md"));
    }

    #[test]
    fn a_star_spans_slashes_only_in_text() {
        assert!(!matches("git push*", "git push origin a/b"));
        assert!(matches_text("git push*", "git push origin a/b"));
    }

    #[test]
    fn nested_choices_are_spelled_out_once_each() {
        assert_eq!(choices(".{a,{b,c}/x}{,1}").unwrap(), [".a", ".a1", ".b/x", ".b/x1", ".c/x", ".c/x1"]);
        assert_eq!(choices(&"{a,b}".repeat(30)), None);
    }

    #[test]
    fn each_choice_has_a_plain_text_of_its_own() {
        assert_eq!(plain_texts("**/.{codex,gemini}/*.md"), [".codex", ".gemini"]);
        assert_eq!(plain_texts("src/[ab]{longer,x}"), ["src"]);
        assert_eq!(plain_texts("{*,a}"), ["", "a"]);
    }

    #[test]
    fn globs_are_apart_only_if_their_fixed_text_says_so() {
        assert!(may_overlap(".env.*.example", "*.example") && may_overlap("cacert.pem", "*.pem"));
        assert!(!may_overlap(".env.*.example", "*.p12") && !may_overlap(".env", ".env.*"));
    }

    #[test]
    fn an_escaped_text_matches_itself_alone() {
        assert!(matches(&escape("![id]{a,b}*"), "![id]{a,b}*"));
        assert!(!matches(&escape("![id]"), "other"));
    }
}
