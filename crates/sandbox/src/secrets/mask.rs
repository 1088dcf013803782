//! Masks real secrets in a call's output. This stops accidents only: a program can encode what it prints.

use memchr::memmem;

use super::Secret;
use super::placeholder::url_in;

/// A shorter value would turn up by chance.
const SHORTEST: usize = 8;

#[derive(Clone, Default)]
pub(crate) struct Mask {
    /// Each text with its replacement, the longest first.
    texts: Vec<(Vec<u8>, Vec<u8>)>,
    /// The end of the last chunk, if a secret may start there.
    held: Vec<u8>,
}

impl Mask {
    pub fn new(secrets: &[Secret]) -> Self {
        let mut texts = Vec::new();
        for Secret { name, value, placeholder } in secrets {
            let mask = format!("[masked {name}]");
            let url = url_in(value);
            let password = url.as_ref().and_then(|url| url.password());
            texts.extend(password.map(|password| (format!(":{password}@"), format!(":{mask}@"))));
            // A key of several lines may be printed with other line ends than it was saved with.
            let lines = value.lines().flat_map(|line| line.split("\\n"));
            let hidden = lines.filter(|line| !placeholder.contains(line));
            let parts = hidden.chain(password).filter(|part| is_distinctive(part));
            texts.extend(parts.map(|part| (part.to_owned(), mask.clone())));
        }
        texts.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        Self {
            texts: texts.into_iter().map(|(text, mask)| (text.into(), mask.into())).collect(),
            held: Vec::new(),
        }
    }

    pub fn apply(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut bytes = [&self.flush(), chunk].concat();
        for (text, mask) in &self.texts {
            let places: Vec<usize> = memmem::find_iter(&bytes, text).collect();
            for start in places.into_iter().rev() {
                bytes.splice(start..start + text.len(), mask.iter().copied());
            }
        }
        let begun = |text: &[u8]| (1..text.len()).rev().find(|length| bytes.ends_with(&text[..*length]));
        let longest = self.texts.iter().filter_map(|(text, _)| begun(text)).max().unwrap_or(0);
        self.held = bytes.split_off(bytes.len() - longest);
        bytes
    }

    pub fn flush(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

/// A plain word such as `postgres` is all over ordinary output, where masking it would give it away.
fn is_distinctive(text: &str) -> bool {
    text.len() >= 2 * SHORTEST
        || text.len() >= SHORTEST && !text.chars().all(|c| c.is_ascii_lowercase() || "_-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_wherever_the_output_is_cut() {
        let secrets = [
            Secret::new("KEY", "Zebra-42-quilt"),
            Secret::new("DB", "postgres://app:postgres@localhost/app"),
        ];
        let output = b"postgres: Zebra-42-quilt, postgres://app:postgres@localhost/app Zeb";
        for cut in 0..output.len() {
            let mut mask = Mask::new(&secrets);
            let masked = [mask.apply(&output[..cut]), mask.apply(&output[cut..]), mask.flush()].concat();
            let expected = "postgres: [masked KEY], postgres://app:[masked DB]@localhost/app Zeb";
            assert_eq!(String::from_utf8(masked).unwrap(), expected);
        }
    }
}
