//! Finds the credentials in a command, a URL or any other text.
//!
//! A mask ends where the shell would start to run something, since the audit must keep that. The time is
//! linear: a name is read back only to the last separator, and a value only once its name has called for it.

use std::ops::Range;

use super::value::{is_prose, is_scheme, may_be_credential, starts_with_code};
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

/// Masks the lines of a file or a diff, and returns the secrets that they held.
///
/// Each line is read alone, since its neighbours may come from the other side of a diff.
pub fn lines<'l>(lines: impl IntoIterator<Item = &'l mut String>) -> Vec<String> {
    let (mut found, mut is_in_key) = (Vec::new(), false);
    for line in lines {
        let body = line.trim();
        let is_base64 =
            !body.is_empty() && body.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c));
        if is_in_key && is_base64 {
            found.push(body.to_owned());
            *line = line.replace(body, MASK);
            continue;
        }
        let starts_key = body.contains("-----BEGIN") && body.contains("KEY") && !body.contains("PUBLIC");
        is_in_key = (is_in_key || starts_key) && !body.contains("-----END");
        found.extend(secrets(line).map(str::to_owned));
        *line = credentials(line);
    }
    found
}

fn places(text: &str) -> Vec<Range<usize>> {
    let mut scan = Scan { text, quote: None, has_seen_curl: false };
    let (mut found, mut is_escaped) = (Vec::<Range<usize>>::new(), false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'"' | b'\'' if !is_escaped && scan.quote.is_none() => scan.quote = Some(byte),
            b'"' | b'\'' if !is_escaped && scan.quote == Some(byte) => scan.quote = None,
            b':' | b'=' | b' ' if found.last().is_none_or(|last| at >= last.end) => {
                found.extend(scan.secret_after(at).filter(|secret| is_credential(text, secret)));
            }
            _ => {}
        }
        is_escaped = byte == b'\\' && !is_escaped && scan.quote != Some(b'\'');
    }
    found
}

fn is_credential(text: &str, place: &Range<usize>) -> bool {
    let value = &text[place.clone()];
    // Nothing is expanded between single quotes.
    let is_literal = text[..place.start].ends_with('\'')
        && value.strip_prefix('$').is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
    is_literal || may_be_credential(value)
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
            b'=' if is_set_apart => starts(&['"', '\'']).then(|| self.unless_prose(next(), Reach::Word))?,
            // An argument in a program, as in `connect(token=load())`. A variable's name is in upper case.
            b'=' if name.contains(char::is_lowercase)
                && !name.starts_with('-')
                && starts_with_code(after) =>
            {
                None
            }
            b'=' => Some(self.value(at + 1, Reach::Word)),
            b':' if is_secret_name(name) => self.after_colon(lead, name, is_set_apart, next()),
            _ => None,
        }
    }

    /// The secret at `start` in a header, or under a key in JSON or YAML. `lead` is the text before the `name`.
    fn after_colon(
        &self,
        lead: &str,
        name: &str,
        is_quoted_name: bool,
        start: usize,
    ) -> Option<Range<usize>> {
        let is_header = ["authorization", "cookie"].iter().any(|header| name.eq_ignore_ascii_case(header));
        let before_indent = lead.trim_end_matches([' ', '\t', '-']);
        let starts_line =
            before_indent.is_empty() || before_indent.ends_with('\n') && !before_indent.ends_with("\\\n");
        // Prose, such as "the token: …".
        if !(is_quoted_name || is_header || starts_line || name.contains(['-', '_'])) {
            return None;
        }
        let rest = &self.text[start..];
        if starts_with_code(rest) {
            return self.default_value(start);
        }
        if let Some(quote @ (b'"' | b'\'')) = lead.bytes().last()
            && self.quote.is_some()
            && !is_quoted_name
        {
            return self.unless_prose(start, Reach::Quote(quote));
        }
        let word = self.unless_prose(start, Reach::Word)?;
        if word.start > start {
            return Some(word);
        }
        let is_plain_word = self.text[word.clone()].chars().all(char::is_alphabetic);
        let after_word = &self.text[word.end..];
        if starts_line {
            let others =
                after_word.lines().next().and_then(|line| line.split(" #").next()).unwrap_or_default();
            if is_header || !others.contains(['(', '[', '{', '<', '|', '=', '?']) {
                let line = self.unless_prose(start, Reach::Line)?;
                return Some(self.trimmed(start..line.end.min(word.end + others.len())));
            }
            // `password: Secret | None`, `token: await load()`.
            if is_plain_word && others.starts_with(' ') {
                return self.default_value(start);
            }
        }
        // Within a line the next words are other arguments, unless this word is a scheme such as `Bearer`.
        let first = &self.text[word.clone()];
        let may_be_scheme =
            is_scheme(first) || is_header && is_plain_word && first.starts_with(char::is_uppercase);
        let has_scheme = may_be_scheme && after_word.starts_with(' ') && !after_word.starts_with(" -");
        let end = if has_scheme { self.value(word.end + 1, Reach::Word).end } else { word.end };
        Some(self.trimmed(start..end))
    }

    /// The string after the type at `start`, as in `password: str = "…"`.
    fn default_value(&self, start: usize) -> Option<Range<usize>> {
        let after_type = self.text[start..].trim_start_matches(|c| !"=,:)\n".contains(c));
        let value = after_type.strip_prefix('=')?.trim_start_matches(' ');
        value
            .starts_with(['"', '\''])
            .then(|| self.unless_prose(self.text.len() - value.len(), Reach::Word))?
    }

    /// The value at `start`, unless it is a sentence. Within quotes, lower-case words count as a passphrase.
    fn unless_prose(&self, start: usize, reach: Reach) -> Option<Range<usize>> {
        let value = self.value(start, reach);
        let (text, is_quoted) = (&self.text[value.clone()], value.start > start);
        let is_sentence = is_prose(text) && (!is_quoted || text.starts_with(char::is_uppercase));
        (!is_sentence).then_some(value)
    }

    /// `value` without the comma or the blanks that end it.
    fn trimmed(&self, value: Range<usize>) -> Range<usize> {
        value.start..value.start + self.text[value].trim_end_matches([',', ' ', '\r']).len()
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
            // A mask leaves the arguments after it, also once the quotes are gone.
            "curl -H Authorization: «Bearer abc» -X DELETE https://host/x",
            "curl -H Authorization: «Custom abc» -H X-Api-Key: «abc» -X DELETE https://host/x",
            "curl -H Proxy-Authorization: «Basic abc» host; DB_PASSWORD='«$ecret»' make",
            "make \\\n  a_token: «abc» deploy",
            // Credentials that look a little like code.
            "password: «hunter2» # the old one",
            "- password: «Kq(z9!w»\n- token: «$uperSecret»\n- secret: «correct horse battery»",
            "A_PASSWORD=«Kq(z» B_PASSWORD=«password» C_TOKEN=«${X:-abc}» D_TOKEN=«a.b.c»",
            r#"def f(api_key: str = "«abc»", db_password: Optional[str] = '«abc»'):"#,
            r#"{ api_key: «abc», "password": "«my secret password»" }"#,
            r#"credentials=Login(password="«abc»")"#,
            // References, settings, code and prose.
            r#"curl -H "Authorization: Bearer $T" -u "$USER:${PASS}" -X DELETE https://x:$TOKEN@host"#,
            "curl -H Authorization: Bearer $T -X DELETE https://host/x",
            "REQUIRE_PASSWORD=true USE_TOKEN=0 A_TOKEN=\"${A:?must be set}\" B_TOKEN='<your token>'",
            "NPM_TOKEN: ${{ secrets.NPM_TOKEN }}\nA_TOKEN: \"${{ secrets.A || secrets.B }}\"",
            "password: '{{ vault_password }}'\nsecret: !Ref Secret\ncredentials: { user: me }",
            "password: str | None = None\ntoken: Secret | None\nsecret: string;\ntoken: await load(),",
            "pub api_key: Option<String>,\nfn f(api_key: &str, db_password: String) {\nToken::new(1)",
            r#"connect(token=load(), api_key=os.environ["KEY"], password=self.password); token==other"#,
            r#"{"Authorization": f"Bearer {token}", "password": "Enter your password"}"#,
            "Args:\n  token: The token to send.\n  password: the password of the user",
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

    #[test]
    fn the_lines_of_a_file_lose_their_values_and_private_keys() {
        let file = "# it's\npassword: 'abc'\n-----BEGIN PRIVATE KEY-----\n  MIIE+v\nQ==\n-----END PRIVATE KEY-----\nend";
        let mut masked: Vec<String> = file.lines().map(str::to_owned).collect();
        assert_eq!(lines(&mut masked), ["abc", "MIIE+v", "Q=="]);
        assert_eq!(masked.join("\n"), file.replace("abc", MASK).replace("MIIE+v", MASK).replace("Q==", MASK));
    }

    /// At this size a quadratic scan would not finish.
    #[test]
    fn a_text_of_near_misses_is_read_to_its_end() {
        for unit in [
            "a:",
            " ",
            "a=",
            "-u ",
            "--user=",
            "://",
            "token = ",
            "\":",
            "--token -",
            "a_token=(",
            "a_token: str ",
        ] {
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
