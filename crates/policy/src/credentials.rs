//! Recognises the keys and tokens that announce themselves by a prefix.

/// Prefixes, and how many characters follow each at least.
const KINDS: [(&str, usize); 4] = [
    ("sk- sk_live_ sk_test_ rk_live_ whsec_ glpat- xoxa- xoxb- xoxp- xoxs- xapp- GOCSPX- SG. ya29.", 20),
    (
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ npm_ pypi- hf_ gsk_ xai- r8_ sbp_ shpat_ dop_v1_ lin_api_ AIza",
        30,
    ),
    ("AKIA ASIA", 16),
    // A JSON Web Token.
    ("eyJ", 80),
];

pub(crate) fn has_credential(text: &str) -> bool {
    let is_in_key = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    // In a URL, a key may follow an escape such as `%20`.
    let after_escapes = text.split('%').skip(1).filter_map(|rest| rest.get(2..));
    text.contains("PRIVATE KEY-----\n")
        || [text].into_iter().chain(after_escapes).flat_map(|part| part.split(|c| !is_in_key(c))).any(is_key)
}

fn is_key(word: &str) -> bool {
    // Words that are joined by dashes, as in the address of an article, have no long run with a digit or a capital.
    let is_random =
        |run: &str| run.len() >= 12 && run.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
    KINDS.iter().any(|(prefixes, length)| {
        let mut rests = prefixes.split(' ').filter_map(|prefix| word.strip_prefix(prefix));
        rests.any(|rest| rest.len() >= *length && rest.split(['-', '_', '.']).any(is_random))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_told_from_words_that_start_like_one() {
        let random = "q7Rk".repeat(9);
        for text in [
            format!("why is ghp_{random} refused?"),
            format!("?q=key%3Dsk-{random}"),
            format!("AKIA{random}"),
        ] {
            assert!(has_credential(&text), "{text}");
        }
        for text in [
            "sk-learn-and-pandas-in-10-minutes",
            "npm_config_registry_and_other_settings",
            "ghp_...",
            &format!("task-{random}"),
        ] {
            assert!(!has_credential(text), "{text}");
        }
    }
}
