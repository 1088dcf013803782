//! A shell word after expansion, as far as the text tells.

use std::fmt;
use std::path::Path;
use std::rc::Rc;

use crate::listing::{Listing, Passed};

#[derive(Clone, Debug, PartialEq)]
pub enum Word {
    Text(String),
    /// Digits that only the run will tell: `$?`, `$((n + 1))`.
    Number,
    /// The names that a program such as `find` prints.
    Listed(Rc<Listing>),
    /// Text that only the run will tell.
    Dynamic {
        /// What it is known to start with.
        prefix: String,
        /// It was not quoted, so it may turn out to be any number of words.
        splits: bool,
        /// It is a commit's id, a range with one, or nothing. Only git makes use of knowing so.
        is_commit: bool,
    },
}

impl Word {
    /// One word, of which nothing is known.
    pub const ANY: Self = Self::starting(String::new(), false);
    /// Any number of words, of which nothing is known.
    pub const MANY: Self = Self::starting(String::new(), true);
    pub const COMMIT: Self = Self::Dynamic { prefix: String::new(), splits: false, is_commit: true };
    /// Stands in a text for what the system chooses and the line cannot: a process id, the time, a random name.
    pub const UNCHOSEN: &str = "1000000007";

    /// Stands in a text for a date or a commit's id. Unlike a new name, one with this in it may be that of an existing file.
    pub const STAMP: &str = "10000000070";

    pub const fn starting(prefix: String, splits: bool) -> Self {
        Self::Dynamic { prefix, splits, is_commit: false }
    }

    pub fn is_commit(&self) -> bool {
        matches!(self, Self::Dynamic { is_commit: true, .. })
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Number | Self::Listed(_) | Self::Dynamic { .. } => None,
        }
    }

    pub fn is(&self, text: &str) -> bool {
        self.text() == Some(text)
    }

    /// What the word is known to start with.
    pub fn start(&self) -> &str {
        match self {
            Self::Text(start) | Self::Dynamic { prefix: start, .. } => start,
            Self::Number | Self::Listed(_) => "",
        }
    }

    pub fn is_numeric(&self) -> bool {
        *self == Self::Number
            || self.text().is_some_and(|text| text.is_empty() || text.parse::<i64>().is_ok())
    }

    pub fn splits(&self) -> bool {
        matches!(self, Self::Dynamic { splits: true, .. })
    }

    /// Whether the run may find an option here that the text does not show.
    pub fn may_hide_option(&self) -> bool {
        matches!(self, Self::Dynamic { prefix, splits, .. } if *splits || prefix.is_empty() || prefix.starts_with('-'))
    }

    /// The names in a listing as they are when passed on in this way; any other word, as it is.
    pub(crate) fn passed(&self, passed: Passed) -> Self {
        match self {
            Self::Listed(listing) => Self::Listed(Rc::new(Listing { passed, ..Listing::clone(listing) })),
            other => other.clone(),
        }
    }

    /// The word without the first `length` bytes of its known start.
    pub fn after(&self, length: usize) -> Self {
        let rest = self.start().get(length..).unwrap_or_default().to_owned();
        match self {
            Self::Text(_) => Self::Text(rest),
            _ => Self::starting(rest, self.splits()),
        }
    }
}

impl From<&str> for Word {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<&Path> for Word {
    fn from(path: &Path) -> Self {
        Self::Text(path.to_string_lossy().into_owned())
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) if text.is_empty() || text.contains(char::is_whitespace) => {
                write!(f, "'{text}'")
            }
            Self::Text(text) => f.write_str(text),
            _ => write!(f, "{}…", self.start()),
        }
    }
}

/// Whether it can be part of a variable's name.
pub(crate) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
