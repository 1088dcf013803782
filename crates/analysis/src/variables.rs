//! The variables that a call's shell starts with.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// Keeps each variable that it is asked for, so that another process can judge the call in the same environment.
#[derive(Clone, Debug)]
pub struct Variables {
    source: fn(&str) -> Option<String>,
    seen: Rc<RefCell<BTreeMap<String, String>>>,
}

impl Variables {
    pub fn new(source: fn(&str) -> Option<String>) -> Self {
        Self { source, seen: Rc::default() }
    }

    /// Only the variables that [`Self::seen`] gave.
    pub fn stored(seen: BTreeMap<String, String>) -> Self {
        Self { source: |_| None, seen: Rc::new(seen.into()) }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        let mut seen = self.seen.borrow_mut();
        seen.extend((self.source)(name).map(|value| (name.to_owned(), value)));
        seen.get(name).cloned()
    }

    /// For a name that comes from the call. The value may be a secret, so only the name is kept.
    pub fn is_set(&self, name: &str) -> bool {
        let mut seen = self.seen.borrow_mut();
        if (self.source)(name).is_some() {
            seen.entry(name.to_owned()).or_default();
        }
        seen.contains_key(name)
    }

    /// For a variable that the call's shell gets and this process may lack.
    pub fn assume_set(&self, name: &str) {
        self.seen.borrow_mut().entry(name.to_owned()).or_default();
    }

    pub fn seen(&self) -> BTreeMap<String, String> {
        self.seen.borrow().clone()
    }
}
