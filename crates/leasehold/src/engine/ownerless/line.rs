//! Waiters that want the same thing line up, and only the first keeps asking Redis.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::engine::lock;

/// The key and the permits wanted, so that a large request holds up no small one.
type Want = (Arc<str>, u32);
type Front = Arc<tokio::sync::Mutex<()>>;

#[derive(Default)]
pub(super) struct Lines(Mutex<HashMap<Want, (Front, usize)>>);

pub(super) struct Place<'a> {
    lines: &'a Lines,
    want: Want,
    front: Front,
    turn: Option<tokio::sync::OwnedMutexGuard<()>>,
}

impl Lines {
    pub fn join(&self, want: Want) -> Place<'_> {
        let mut lines = lock(&self.0);
        let (front, members) = lines.entry(want.clone()).or_default();
        *members += 1;
        Place {
            lines: self,
            want,
            front: front.clone(),
            turn: None,
        }
    }
}

impl Place<'_> {
    pub async fn reach_front(&mut self) {
        if self.turn.is_none() {
            self.turn = Some(self.front.clone().lock_owned().await);
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut lines = lock(&self.lines.0);
        match lines.get_mut(&self.want) {
            Some((_, members)) if *members > 1 => *members -= 1,
            _ => drop(lines.remove(&self.want)),
        }
    }
}
