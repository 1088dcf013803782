//! The flags by which a person restricts one session of a client. Without them, the resumed session could do more.

use askgate_common::text::is_among;

/// A flag's spellings and its choices have spaces between them.
#[derive(Debug, PartialEq, Eq)]
pub enum Restriction {
    Switch(&'static str),
    Value(&'static str),
    /// The flag takes every word up to the next flag.
    Values(&'static str),
    /// The flag restricts only with one of these values.
    Choice(&'static str, &'static str),
}

impl Restriction {
    /// The words of a command line that make up one of the `known` restrictions.
    pub(crate) fn among(known: &[Self], arguments: &[String]) -> Vec<String> {
        let arguments = arguments.split(|word| word == "--").next().unwrap_or_default();
        let flags = arguments.chunk_by(|_, next| !next.starts_with('-'));
        flags
            .filter_map(|words| known.iter().find_map(|flag| flag.start_of(words)))
            .flatten()
            .cloned()
            .collect()
    }

    /// `words` is a flag and all that follows it up to the next one.
    fn start_of<'w>(&self, words: &'w [String]) -> Option<&'w [String]> {
        let (first, rest) = words.split_first()?;
        let (name, attached) =
            first.split_once('=').map_or((&**first, None), |(name, value)| (name, Some(value)));
        let with_value = words.get(..if attached.is_some() { 1 } else { 2 });
        match *self {
            Self::Switch(names) if is_among(names, name) => words.get(..1),
            Self::Value(names) if is_among(names, name) => with_value,
            Self::Values(names) if is_among(names, name) => attached.map_or(Some(words), |_| with_value),
            Self::Choice(names, choices) if is_among(names, name) => {
                let value = attached.or(rest.first().map(String::as_str))?;
                with_value.filter(|_| is_among(choices, value))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Restriction::{self, Choice, Switch, Value, Values};

    #[test]
    fn only_what_restricts_is_kept() {
        let known =
            [Switch("--plan"), Value("--settings"), Values("--deny --no"), Choice("--mode -m", "ask plan")];
        for (line, expected) in [
            ("client -p prompt --deny a b --yolo", "--deny a b"),
            ("client --no=a prompt --settings s.json prompt", "--no=a --settings s.json"),
            ("client --plan prompt -m ask prompt --mode=plan", "--plan -m ask --mode=plan"),
            ("client --mode bypass --mode=bypass --settings", ""),
            ("client -- --plan", ""),
        ] {
            let words: Vec<String> = line.split(' ').map(Into::into).collect();
            assert_eq!(Restriction::among(&known, &words).join(" "), expected, "{line}");
        }
    }
}
