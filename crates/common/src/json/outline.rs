//! Where the parts of a JSON text stand, which `serde_json` does not keep.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::{fmt, io};

use serde::de::{self, DeserializeSeed};

use super::JsonError;
use crate::text::without_bom;

#[derive(Debug)]
pub struct Outline {
    file: String,
    text: String,
    line_starts: Vec<usize>,
    /// For a pointer such as `/rules/3/input`, the offset of its key, or of its brace if it is in a list.
    offsets: HashMap<String, usize>,
}

impl Outline {
    /// Fails on a key that an object has twice, of which a reader would keep one and say nothing.
    pub fn of(file: &str, text: &str) -> Result<Self, JsonError> {
        let text = without_bom(text);
        let (read, mut offsets) = (Cell::new(0), HashMap::new());
        let mut reader =
            serde_json::Deserializer::from_reader(Counted { rest: text.as_bytes(), read: &read });
        let walk = Walk { pointer: String::new(), read: &read, offsets: &mut offsets };
        walk.deserialize(&mut reader).map_err(|why| JsonError::new(file, text, &why))?;
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Ok(Self { file: file.to_owned(), text: text.to_owned(), line_starts, offsets })
    }

    /// A fault in the part at `pointer`.
    pub fn fault(&self, pointer: &str, message: String) -> JsonError {
        let offset = self.text.floor_char_boundary(self.offsets.get(pointer).copied().unwrap_or(0));
        let line = self.line_starts.partition_point(|start| *start <= offset);
        let column = self.text[self.line_starts[line - 1]..offset].chars().count() + 1;
        JsonError { file: self.file.clone(), line, column, message }
    }
}

/// `serde_json` reads a byte at a time, so the count tells where it stands.
struct Counted<'t> {
    rest: &'t [u8],
    read: &'t Cell<usize>,
}

impl io::Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.rest.read(buffer).inspect(|count| self.read.set(self.read.get() + count))
    }
}

struct Walk<'w> {
    pointer: String,
    read: &'w Cell<usize>,
    offsets: &'w mut HashMap<String, usize>,
}

impl Walk<'_> {
    fn part(&mut self, name: impl fmt::Display) -> Walk<'_> {
        Walk { pointer: format!("{}/{name}", self.pointer), read: self.read, offsets: self.offsets }
    }

    /// Notes that this part began `length` bytes ago, unless its key has already registered it.
    fn began(&mut self, length: usize) {
        self.offsets.entry(self.pointer.clone()).or_insert(self.read.get().saturating_sub(length));
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        self.began("{".len());
        let mut seen = HashSet::new();
        while let Some(key) = members.next_key::<String>()? {
            if !seen.insert(key.clone()) {
                return Err(de::Error::custom(format!("duplicate field `{key}`")));
            }
            let mut member = self.part(&key);
            member.began(key.len() + "\"\"".len());
            members.next_value_seed(member)?;
        }
        Ok(())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let mut index = 0;
        while items.next_element_seed(self.part(index))?.is_some() {
            index += 1;
        }
        Ok(())
    }

    fn visit_str<E>(mut self, text: &str) -> Result<(), E> {
        self.began(text.len() + "\"\"".len());
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}
