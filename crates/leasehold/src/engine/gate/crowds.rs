//! What a name's local waiters share when each has its own place in Redis, and its own channel.
//!
//! It is kept only while some task of this process waits for the name.

use std::collections::{BTreeSet, HashMap};

use super::{Key, Watch};
use crate::engine::owner::Owner;

const MOST_SPARE_TICKETS: usize = 8;
/// A wrong guess costs the server a try, so this many releases then go without one.
const PAUSE_IN_GUESSING: u8 = 16;

#[derive(Default)]
pub(super) struct Crowds(HashMap<Key, Crowd>);

#[derive(Default)]
struct Crowd {
    seats: BTreeSet<u64>,
    /// Their channels are still subscribed. A waiter that takes one over needs no subscription,
    /// and no second try to close the gap before it.
    spare_tickets: Vec<(Owner, Watch)>,
    guesses_to_skip: u8,
}

impl Crowds {
    pub fn arrive(&mut self, key: Key, seat: u64) -> Option<(Owner, Watch)> {
        let crowd = self.0.entry(key).or_default();
        crowd.seats.insert(seat);
        crowd.spare_tickets.pop()
    }

    pub fn depart(&mut self, key: &Key, seat: u64, spare: Option<(Owner, Watch)>) {
        match self.0.get_mut(key) {
            Some(crowd) if crowd.seats.len() > 1 => {
                crowd.seats.remove(&seat);
                if crowd.spare_tickets.len() < MOST_SPARE_TICKETS {
                    crowd.spare_tickets.extend(spare);
                }
            }
            _ => drop(self.0.remove(key)),
        }
    }

    /// The seat that heads the queue in Redis, unless another process has a waiter ahead of it.
    pub fn guess_head(&mut self, key: &Key) -> Option<u64> {
        let crowd = self.0.get_mut(key)?;
        if crowd.guesses_to_skip > 0 {
            crowd.guesses_to_skip -= 1;
            return None;
        }
        crowd.seats.first().copied()
    }

    pub fn guessed_wrong(&mut self, key: &Key) {
        if let Some(crowd) = self.0.get_mut(key) {
            crowd.guesses_to_skip = PAUSE_IN_GUESSING;
        }
    }
}
