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

pub fn validate(pattern: &str) -> Result<(), String> {
    fast_glob::validate(pattern)
        .map_err(|why| format!("{pattern:?} is no valid glob ({why}); escape with \\"))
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
    fn an_escaped_text_matches_itself_alone() {
        assert!(matches(&escape("![id]{a,b}*"), "![id]{a,b}*"));
        assert!(!matches(&escape("![id]"), "other"));
    }
}
