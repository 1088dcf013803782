//! Text on its way in from files and out to terminals.

use std::borrow::Cow;
use std::io::{self, Write};
use std::marker::PhantomData;
use std::str::FromStr;

use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory};
use icu_properties::{CodePointMapData, CodePointSetData};

/// Whether `word`, in any letter case, is in a list that is separated by blanks.
pub fn is_among(words: &str, word: &str) -> bool {
    words.split_ascii_whitespace().any(|own| own.eq_ignore_ascii_case(word))
}

/// `1 rule`, `2 rules`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// `text` in Unicode's composed form, in which the names that macOS takes for one file are equal.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        text.into()
    } else {
        unicode_normalization::UnicodeNormalization::nfc(text).collect::<String>().into()
    }
}

/// Whether a terminal would obey the character, or show nothing for it.
fn is_hidden(c: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator, SpaceSeparator};
    // Unicode counts it as a symbol, although it has no dots.
    const BLANK_BRAILLE: char = '\u{2800}';
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    c == BLANK_BRAILLE
        || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
        || matches!(
            CodePointMapData::<GeneralCategory>::new().get(c),
            Control | Format | LineSeparator | ParagraphSeparator | SpaceSeparator
        )
}

/// `text` on one line, with every hidden character spelled out, so that no part of it can hide another.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown.into()
}

/// JSON text with the hidden characters that JSON lets through written as escapes. Its value is unchanged.
pub fn visible_json(json: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| c > '~' && is_hidden(c);
    if !json.contains(needs_escape) {
        return json.into();
    }
    let mut shown = String::with_capacity(json.len());
    for c in json.chars() {
        if needs_escape(c) {
            shown.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            shown.push(c);
        }
    }
    shown.into()
}

/// At most `limit` characters of `text`, and a mark if there was more.
pub fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Writes a line to stderr. Unlike `eprintln!` it survives a closed one.
pub fn warn(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "askgate: {}", visible(&message.to_string()));
}

/// Reads a JSON string with `FromStr`, without a copy.
pub struct ParseVisitor<T>(pub PhantomData<T>);

impl<T: FromStr<Err = String>> serde::de::Visitor<'_> for ParseVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// An enum whose variants have one spelling in JSON, in SQL and on the terminal. Reading ignores letter case.
#[macro_export]
macro_rules! text_enum {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, schemars::JsonSchema)]
        $(#[$meta])*
        $vis enum $name { $($(#[$doc])* #[serde(rename = $text)] $variant,)+ }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> {
                $(if text.eq_ignore_ascii_case($text) { return Ok(Self::$variant); })+
                Err(format!("{text:?} is not one of {}", [$($text),+].join(", ")))
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                from.deserialize_str($crate::text::ParseVisitor(std::marker::PhantomData))
            }
        }

        };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_a_text_can_steer_the_terminal() {
        assert_eq!(visible("a\x1b[2K\rb\n\u{202e}c\u{9b}\u{a0}"), r"a\u{1b}[2K\rb\n\u{202e}c\u{9b}\u{a0}");
        assert_eq!(visible("a\u{3164}\u{e0100}"), r"a\u{3164}\u{e0100}");
        for blank in ['\u{34f}', '\u{17b4}', '\u{180b}', '\u{fe0f}', '\u{2800}', '\u{2065}'] {
            assert_eq!(visible(&blank.to_string()), blank.escape_unicode().to_string());
        }
        assert_eq!(visible("wc docs/说明.md"), "wc docs/说明.md");
    }

    #[test]
    fn escaping_json_keeps_its_value() {
        let text = "a\u{202e}\u{7f}\u{e0041}é";
        let json = serde_json::to_string(text).unwrap();
        assert_eq!(visible_json(&json), r#""a\u202e\u007f\udb40\udc41é""#);
        assert_eq!(serde_json::from_str::<String>(&visible_json(&json)).unwrap(), text);
    }
}
