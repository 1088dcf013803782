//! Finds the credentials in a command, a URL or any other text.
//!
//! A mask ends where the shell would start to run something, since the audit must keep that. The time is
//! linear: a name is read back only to the last separator, and a value only once its name has called for it.

use std::ops::Range;

use super::{MASK, is_secret_flag, is_secret_name};

/// `text` with URL passwords and the values of secret-looking names masked.
pub fn credentials(text: &str) -> String {
    let (mut masked, mut copied) = (String::with_capacity(text.len()), 0);
    for secret in places(text) {
        masked.extend([&text[copied..secret.start], MASK]);
        copied = secret.end;
    }
    masked + &text[copied..]
}

/// What [`credentials`] would mask.
pub fn secrets(text: &str) -> impl Iterator<Item = &str> {
    places(text).into_iter().map(|secret| &text[secret])
}

fn places(text: &str) -> Vec<Range<usize>> {
    let mut scan = Scan { text, quote: None, has_seen_curl: false };
    let (mut found, mut is_escaped) = (Vec::<Range<usize>>::new(), false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'"' | b'\'' if !is_escaped && scan.quote.is_none() => scan.quote = Some(byte),
            b'"' | b'\'' if !is_escaped && scan.quote == Some(byte) => scan.quote = None,
            b':' | b'=' | b' ' if found.last().is_none_or(|last| at >= last.end) => {
                found.extend(scan.secret_after(at).filter(|secret| !secret.is_empty()));
            }
            _ => {}
        }
        is_escaped = byte == b'\\' && !is_escaped && scan.quote != Some(b'\'');
    }
    found
}

struct Scan<'t> {
    text: &'t str,
    /// The shell's quote that is open here.
    quote: Option<u8>,
    has_seen_curl: bool,
}

/// How far a value without quotes of its own reaches.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Word,
    Line,
    /// To the end of the string that its name starts, as in `-H 'Cookie: a=b; c=d'`.
    Quote(u8),
}

impl Scan<'_> {
    /// The secret that the separator at `at` introduces, if it does.
    fn secret_after(&mut self, at: usize) -> Option<Range<usize>> {
        let (before, after) = (&self.text[..at], &self.text[at + 1..]);
        let separator = self.text.as_bytes()[at];
        if separator == b':' && after.starts_with("//") {
            return in_url(before, &after[2..]).map(|secret| at + 3 + secret.start..at + 3 + secret.end);
        }
        let named = match separator {
            b':' => before.trim_end_matches(['"', '\'', '\\']),
            b'=' => before.trim_end_matches(' '),
            _ => before,
        };
        let lead = named.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        let (name, is_set_apart) = (&named[lead.len()..], named.len() < before.len());
        self.has_seen_curl |= name == "curl";
        let next = || self.text.len() - after.trim_start_matches(' ').len();
        let starts = |marks: &[char]| self.text[next()..].starts_with(marks);

        let curl_letters = name.strip_prefix('-').filter(|rest| self.has_seen_curl && !rest.starts_with('-'));
        let takes_login = curl_letters.is_some_and(|letters| letters.ends_with(['u', 'U']))
            || self.has_seen_curl && matches!(name, "--user" | "--proxy-user");

        match separator {
            // `-ume:password`.
            b':' if curl_letters.is_some_and(|letters| letters.contains(['u', 'U'])) => {
                Some(self.value(at + 1, Reach::Word))
            }
            b' ' | b'=' if takes_login => {
                let login = self.value(next(), Reach::Word);
                // Without a colon it is a token. Masking that too means that no value is read twice.
                Some(login.start + self.text[login.clone()].find(':').map_or(0, |colon| colon + 1)..login.end)
            }
            b' ' if is_secret_flag(name) && !starts(&['-']) => Some(self.value(next(), Reach::Word)),
            b' ' if name == "Bearer" && lead.ends_with(['"', '\'']) => Some(self.value(next(), Reach::Word)),
            b'=' if !is_secret_name(name) => None,
            // `token = "…"` in a program or a configuration file.
            b'=' if is_set_apart => starts(&['"', '\'']).then(|| self.value(next(), Reach::Word)),
            b'=' => Some(self.value(at + 1, Reach::Word)),
            // A header, or a key in JSON or YAML, but not prose such as "the token: …".
            b':' if is_secret_name(name) => {
                let is_header =
                    ["authorization", "cookie"].iter().any(|header| name.eq_ignore_ascii_case(header));
                let starts_line = || lead.trim_end_matches(' ').ends_with('\n');
                let reach = match lead.bytes().last() {
                    Some(quote @ (b'"' | b'\'')) if self.quote.is_some() && !is_set_apart => {
                        Reach::Quote(quote)
                    }
                    _ => Reach::Line,
                };
                (is_set_apart || is_header || name.contains(['-', '_']) || starts_line())
                    .then(|| self.value(next(), reach))
            }
            _ => None,
        }
    }

    /// The value that starts at `start`, without its quotes.
    fn value(&self, start: usize, reach: Reach) -> Range<usize> {
        let rest = &self.text[start..];
        // A quote that ends the string around the name opens no value: `grep 'TOKEN=' .env`.
        let openings: &[&str] = match self.quote {
            None => &["\"", "'", "$'"],
            Some(b'"') => &["\\\"", "'"],
            Some(_) => &["\""],
        };
        let (opening, closing) = match openings.iter().copied().find(|opening| rest.starts_with(opening)) {
            Some(opening) => (opening, Some(opening.trim_start_matches('$'))),
            None => ("", None),
        };
        let value = &rest.as_bytes()[opening.len()..];
        let is_literal = opening == "'" && self.quote.is_none();
        let is_key_block = value.starts_with(b"-----BEGIN");
        let ends = |ahead: &[u8]| match (closing, ahead) {
            (_, [b'`', ..] | [b'$', b'(', ..]) => !is_literal,
            (_, [b'\n', ..]) => closing.is_none() || !is_key_block,
            (_, [byte, ..]) if Some(*byte) == self.quote => true,
            (Some(closing), _) => ahead.starts_with(closing.as_bytes()),
            (None, _) => ahead.first().is_some_and(|byte| match reach {
                Reach::Word => b"\"';&|<>) \t\r".contains(byte),
                Reach::Line => b"\"';&|<>)".contains(byte),
                Reach::Quote(quote) => *byte == quote,
            }),
        };
        let mut length = 0;
        while length < value.len() && !ends(&value[length..]) {
            let is_escape = matches!(value[length..], [b'\\', next, ..] if next != b'\n')
                && !is_literal
                && self.quote != Some(b'\'');
            length += if is_escape { 2 } else { 1 };
        }
        start + opening.len()..start + opening.len() + length
    }
}

/// The secret in `address`, which follows the `//` after `scheme`.
fn in_url(scheme: &str, address: &str) -> Option<Range<usize>> {
    let authority = address.split(|c: char| c.is_whitespace() || "/\"'`(<>|".contains(c)).next()?;
    let login = &authority[..authority.rfind('@')?];
    let (user, password) =
        login.split_once(':').map_or((login, None), |(user, password)| (user, Some(password)));
    // In `host:80?to=a@b` the `@` is past the host, and a mask would make `b` look like it.
    let ends_host = ['?', '#', '\\', ';'];
    let is_port =
        |password: &str| password.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(ends_host);
    if user.contains(ends_host) || password.is_some_and(is_port) {
        return None;
    }
    // Git hosts take a token in place of the user's name.
    let is_token = scheme.ends_with("https") && user.len() >= 20;
    if is_token { Some(0..login.len()) } else { password.map(|_| user.len() + 1..login.len()) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn what_stands_between_the_marks_is_masked_and_the_rest_is_kept() {
        for marked in [
            "git clone https://me:«hunter2»@host/x",
            "psql postgres://me:«p@s#s»@db:5432/x",
            "git push https://«ghp_0123456789abcdefghij»@host/x",
            "git push https://«ghp_0123456789abcdefghij:x-oauth-basic»@host/x",
            "curl -H 'Authorization: «Bearer abc»' host",
            r#"curl -H 'Authorization: «Digest user="me", response="abc"»' host"#,
            "curl -H 'Cookie: «a=b; c=d»' host; ls",
            r#"curl -H "x-api-key: «abc»" -u me:«pw» --user='me:«a b»' host"#,
            "curl -su me:«pw» -ume:«pw» --proxy-user me:«pw» host",
            r#"curl -d '{"password": "«a b»"}'"#,
            r#"curl -d "{\"password\": \"«a b»\", \"user\": \"me\"}""#,
            "curl host/?access_token=«abc»&page=2",
            "GITHUB_TOKEN=«abc» STRIPE_KEY='«a b»' MYSQL_PWD=«é» make; ls",
            r#"A_TOKEN="«a\"b»" B_TOKEN=«a\ b» C_TOKEN='«a`b$(c»' D_TOKEN=$'«a»' make"#,
            "TLS_KEY='«-----BEGIN KEY\nabc\n-----END KEY»' make",
            "tool --token «abc» --password=«def» go",
            r#"python -c 'api_key = "«abc»"; send("Bearer «abc»")'"#,
            "cat <<EOF\ndb:\n  password: «a b»\n  user: me\nEOF",
            // No mask swallows a command.
            "echo Authorization: «x»; rm -r src",
            "sh -c 'echo Authorization: «x»; rm -r src'",
            r#"sh -c "curl -H 'Cookie: «a; b»' host; rm -r src""#,
            r#"A_TOKEN=«\"x»; rm -r src; echo \""#,
            "grep 'API_TOKEN=' .env; rm -r src; echo ''",
            "# A_TOKEN='«x»\nrm -r src # '",
            r#"A_TOKEN=$(cat .env) B_TOKEN="«abc»$(rm -r src)" ls"#,
            "curl https://a:$(reboot)@host",
            // No credentials.
            "curl https://first:80#@second ssh://git@host:22/x",
            "sort --key=2 -u a:b; psql --no-password shop; PWD=/ ls",
            "echo the token: é; [ $A_TOKEN = x ]; a=",
        ] {
            let pieces = marked.split(['«', '»']).enumerate();
            let expected: String = pieces.map(|(at, piece)| if at % 2 == 0 { piece } else { MASK }).collect();
            assert_eq!(credentials(&marked.replace(['«', '»'], "")), expected);
        }
    }

    /// At this size a quadratic scan would not finish.
    #[test]
    fn a_text_of_near_misses_is_read_to_its_end() {
        for unit in ["a:", " ", "a=", "-u ", "--user=", "://", "token = ", "\":", "--token -"] {
            let text = format!("curl {}\n: A_TOKEN=abc", unit.repeat(200_000 / unit.len()));
            assert!(credentials(&text).ends_with("A_TOKEN=***"), "{unit}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_text_hides_a_later_line(text in r#"(A_TOKEN|--token|curl -u|Cookie|https://|[ :=@'"\\$é]){0,12}"#) {
            let masked = credentials(&format!("{text}\nrm -r src"));
            prop_assert!(masked.ends_with("\nrm -r src"), "{masked}");
        }
    }
}
