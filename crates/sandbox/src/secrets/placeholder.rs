//! A placeholder has the shape of its secret, so that a program which checks the shape still starts.

use url::{Host, Url};

use crate::session::digest;

/// Libraries check how a key starts. The longer of two prefixes comes first.
const PREFIXES: &str = "sk_live_ sk_test_ pk_live_ pk_test_ rk_live_ rk_test_ whsec_ sk-ant- sk-proj- sk- ghp_ gho_ \
    ghs_ github_pat_ glpat- xoxb- xoxp- xapp- npm_ pypi- hf_ re_ SG. AKIA ASIA AIza AC base64: 0x";
const FLAGS: &str = "true false yes no on off 0 1 null none";

pub(super) fn is_flag(value: &str) -> bool {
    value.is_empty() || FLAGS.split(' ').any(|flag| value.eq_ignore_ascii_case(flag))
}

/// It depends only on the name and the shape, so it is stable, and guessing against it reveals nothing.
pub(super) fn of(name: &str, value: &str) -> String {
    let Some(url) = url_in(value) else {
        let prefix =
            PREFIXES.split(' ').find(|prefix| value.starts_with(prefix) && value.len() >= prefix.len() + 12);
        let (kept, rest) = value.split_at(prefix.map_or(0, str::len));
        return kept.to_owned() + &scramble(name, rest);
    };
    if is_loopback(&url) {
        return value.to_owned();
    }
    // The host and port stay, so that a refusal can name them. A token may be in the login, path or query.
    let (scheme, rest) = value.split_once("://").unwrap_or_default();
    let (login, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
    let (host, path) = rest.split_at(rest.find(['/', '?', '#', ';']).unwrap_or(rest.len()));
    let is_host =
        url.host_str().is_some_and(|parsed| host.to_lowercase().starts_with(&parsed.to_lowercase()));
    let host = if is_host { host.to_owned() } else { scramble(name, host) };
    format!("{scheme}://{}{host}{}", scramble(name, login), scramble(name, path))
}

pub(super) fn url_in(value: &str) -> Option<Url> {
    let url: Url = value.parse().ok().filter(|_| !value.contains(char::is_whitespace))?;
    let is_plain =
        value.split_once("://").is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case(url.scheme()));
    is_plain.then_some(url)
}

/// A URL with no host, such as `sqlite:///dev.db`, is on this machine too.
fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => {
            ["localhost", "127.0.0.1", "0.0.0.0"].contains(&name) || name.ends_with(".localhost")
        }
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => true,
    }
}

/// Replaces each letter and digit by another of its kind.
fn scramble(name: &str, text: &str) -> String {
    let letters = if text.chars().all(|c| c.is_ascii_hexdigit() || c == '-') { 6 } else { 26 };
    let blocks = (0..).map(|number| digest(format!("{name} {number}").as_bytes()));
    let mut noise = blocks.flat_map(|block| hex::decode(block).unwrap_or_default());
    let mut scrambled = String::new();
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        let kept = syntax_at(rest);
        let noise = noise.next().unwrap_or_default();
        match next {
            _ if kept > 0 => scrambled += &rest[..kept],
            '0'..='9' => scrambled.push((b'1' + noise % 9).into()),
            'A'..='Z' => scrambled.push((b'A' + noise % letters).into()),
            _ if next.is_ascii_lowercase() || !next.is_ascii() => {
                scrambled.push((b'a' + noise % letters).into())
            }
            _ => scrambled.push(next),
        }
        rest = &rest[kept.max(next.len_utf8())..];
    }
    // Punctuation is part of the shape, unless there is little else.
    let is_exposed =
        text.chars().filter(char::is_ascii_punctuation).count() * 2 > text.len() && text.len() > 3;
    if is_exposed { "x".repeat(text.len()) } else { scrambled }
}

/// The length of what starts `text` and must stay: an escaped newline, `${NAME}`, or a PEM file's first or last line.
fn syntax_at(text: &str) -> usize {
    let between = |open: &str, close: &str| {
        let (inner, _) = text.strip_prefix(open)?.split_once(close)?;
        let is_name = inner.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || "_ ".contains(c));
        is_name.then_some(open.len() + inner.len() + close.len())
    };
    let newline = text.starts_with("\\n").then_some(2);
    newline
        .or_else(|| between("${", "}"))
        .or_else(|| between("-----BEGIN", "-----"))
        .or_else(|| between("-----END", "-----"))
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_depends_on_the_shape_and_not_on_the_secret() {
        assert_eq!(of("KEY", "Zebra-42-quilt"), of("KEY", "Otter-77-plums"));
        assert_ne!(of("KEY", "Zebra-42-quilt"), of("OTHER", "Zebra-42-quilt"));
    }

    #[test]
    fn a_placeholder_keeps_the_shape() {
        for (value, shape) in [
            ("sk_live_Zq81mmTTx0pLw4", "sk_live_[A-Z][a-z][0-9]{2}[a-zA-Z0-9]{10}"),
            ("00ff17ab00ff17ab", "[0-9a-f]{16}"),
            (
                "postgres://app:hunter2@db.example.com:5432/shop",
                r"postgres://\w{3}:\w{7}@db\.example\.com:5432/\w{4}",
            ),
            ("https://hooks.example.com/T01/Bq9", r"https://hooks\.example\.com/\w{3}/\w{3}"),
            (
                r"-----BEGIN KEY-----\nMIIq\n-----END KEY-----",
                r"-----BEGIN KEY-----\\n\w{4}\\n-----END KEY-----",
            ),
            ("${USER}:pässwort", r"\$\{USER\}:[a-z]{8}"),
            ("!@#$%^&*", "x{8}"),
        ] {
            let placeholder = of("KEY", value);
            assert_ne!(placeholder, value);
            assert!(
                regex_lite::Regex::new(&format!("^{shape}$")).unwrap().is_match(&placeholder),
                "{placeholder}"
            );
        }
    }

    #[test]
    fn only_a_url_on_loopback_keeps_its_password() {
        assert_eq!(of("URL", "redis://:hunter2@127.0.0.1:6379"), "redis://:hunter2@127.0.0.1:6379");
        for url in
            ["redis://:hunter2@localhost.example.com", "https://example.com/a@hunter2", "x://u:hunter2/@h"]
        {
            assert!(!of("URL", url).contains("hunter2"), "{url}");
        }
    }
}
