//! The layout of `policy fmt`: a rule on one line where it fits, and long lists wrapped and filled.

use anyhow::Result;
use askgate_common::text::visible_json;
use askgate_policy::Document;
use serde_json::{Map, Value};

const WIDTH: usize = 110;

pub fn laid_out(document: &Document) -> Result<String> {
    let keys: Map<String, Value> = serde_json::to_value(document)?.as_object().cloned().unwrap_or_default();
    let mut page = Page("{".to_owned());
    for ((key, value), end) in ended(keys.iter(), "") {
        page.start_line(2);
        match value {
            Value::Array(entries) if entries.first().is_some_and(Value::is_object) => {
                page.0 += &format!("{}: [", quoted(key));
                for (entry, end) in ended(entries.iter().filter_map(Value::as_object), "") {
                    page.entry(entry, end);
                }
                page.start_line(2);
                page.0 += &format!("]{end}");
            }
            _ => page.member(key, value, end, 2),
        }
    }
    Ok(page.0 + "\n}\n")
}

/// A value on one line.
pub fn inline(value: &Value) -> String {
    parts(value).join(", ")
}

/// A value's text, cut at the commas where a line may break.
fn parts(value: &Value) -> Vec<String> {
    let (open, mut all, close): (_, Vec<String>, _) = match value {
        Value::Array(items) => ("[", items.iter().flat_map(parts).collect(), "]"),
        Value::Object(members) => {
            ("{ ", members.iter().flat_map(|(key, value)| member_parts(key, value)).collect(), " }")
        }
        _ => ("", Vec::new(), ""),
    };
    let Some(last) = all.last_mut() else { return vec![visible_json(&value.to_string()).into_owned()] };
    last.push_str(close);
    all[0].insert_str(0, open);
    all
}

fn member_parts(key: &str, value: &Value) -> Vec<String> {
    let mut parts = parts(value);
    parts[0].insert_str(0, &format!("{}: ", quoted(key)));
    parts
}

fn quoted(key: &str) -> String {
    inline(&key.into())
}

/// Each item with what follows it: a comma, or `last`.
fn ended<T>(items: impl Iterator<Item = T>, last: &str) -> impl Iterator<Item = (T, &str)> {
    let mut items = items.peekable();
    std::iter::from_fn(move || Some((items.next()?, if items.peek().is_some() { "," } else { last })))
}

struct Page(String);

impl Page {
    /// A rule or a test.
    fn entry(&mut self, members: &Map<String, Value>, end: &str) {
        self.start_line(4);
        self.0.push('{');
        for (index, ((key, value), end)) in ended(members.iter(), &format!(" }}{end}")).enumerate() {
            let whole = member_parts(key, value).join(", ") + end;
            if index == 0 || self.has_room_for(&whole) {
                self.0 += &format!(" {whole}");
            } else {
                self.start_line(6);
                self.member(key, value, end, 6);
            }
        }
    }

    /// A key and its value, on a line that starts at `indent`.
    fn member(&mut self, key: &str, value: &Value, end: &str, indent: usize) {
        for (index, (part, end)) in ended(member_parts(key, value).iter(), end).enumerate() {
            let part = format!("{part}{end}");
            match index {
                0 => {}
                _ if self.has_room_for(&part) => self.0.push(' '),
                _ => self.start_line(indent + 2),
            }
            self.0 += &part;
        }
    }

    fn start_line(&mut self, indent: usize) {
        self.0 += &format!("\n{:indent$}", "");
    }

    fn has_room_for(&self, text: &str) -> bool {
        self.0.chars().rev().take_while(|c| *c != '\n').count() + " ".len() + text.chars().count() <= WIDTH
    }
}
