//! Reading what a host sends, within limits.

use std::fmt;
use std::io::{self, BufRead, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use askgate_common::text::without_bom;
use askgate_policy::Input;
use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny};
use serde_json::value::RawValue;

pub(crate) const LARGEST_INPUT: usize = 16 << 20;
/// More than a model can write in one reply. In memory, a value takes a hundred times the room of its text.
const MOST_VALUES: usize = 100_000;

/// All of stdin, or one byte more than is accepted.
pub(crate) fn read_stdin() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8 << 10);
    io::stdin().lock().take(LARGEST_INPUT as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The first line of stdin, within the same limit.
pub(crate) fn read_line() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::stdin().lock().take(LARGEST_INPUT as u64 + 1).read_until(b'\n', &mut bytes)?;
    Ok(bytes)
}

pub(crate) fn as_text(bytes: &[u8]) -> Result<&str> {
    match str::from_utf8(bytes) {
        _ if bytes.len() > LARGEST_INPUT => {
            bail!("the input is over the limit of 16 MiB; make the call smaller")
        }
        Ok(text) if text.trim().is_empty() => bail!("the input is empty; send one JSON object on stdin"),
        Ok(text) => Ok(without_bom(text)),
        Err(why) => bail!("the input is not UTF-8 at byte {}; send it as UTF-8", why.valid_up_to()),
    }
}

pub(crate) fn required(field: &str, value: Option<String>) -> Result<String> {
    value.filter(|text| !text.is_empty()).with_context(|| format!("the event has no {field:?}"))
}

pub(crate) fn absolute_cwd(cwd: Option<PathBuf>) -> Result<PathBuf> {
    cwd.filter(|cwd| cwd.is_absolute()).context("the event has no absolute \"cwd\"")
}

/// An event of the client with this title.
pub(crate) fn event<'t, E: Deserialize<'t>>(title: &str, bytes: &'t [u8]) -> Result<E> {
    serde_json::from_str(as_text(bytes)?).with_context(|| format!("the input is not a hook event of {title}"))
}

/// A tool's input, from the event's `field`.
pub(crate) fn tool_input(field: &str, raw: Option<&RawValue>) -> Result<Input> {
    let text = raw.with_context(|| format!("the event has no {field:?}"))?.get();
    // Counting unescapes every string, which a large file's content is spared: each value follows one of these.
    if text.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count() >= MOST_VALUES
        && serde_json::from_str::<Count>(text).is_ok_and(|count| count.0 > MOST_VALUES)
    {
        bail!("the input has over 100,000 values; split it into smaller calls");
    }
    serde_json::from_str(text).with_context(|| format!("cannot read the event's {field:?}"))
}

/// How many values a JSON text has, found without keeping any.
struct Count(usize);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self(1))
    }
}

impl<'de> de::Visitor<'de> for Count {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(inner)) = items.next_element()? {
            self.0 += inner;
        }
        Ok(self)
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some((IgnoredAny, Self(inner))) = fields.next_entry()? {
            self.0 += inner;
        }
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }
}
