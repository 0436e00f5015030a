//! Tickets whose channels are still subscribed, for waiters that each have a channel of their own.
//!
//! A waiter that takes one over needs no subscription, and no second try to close the gap before
//! it. They are kept only while some task of this process waits for the name.

use std::collections::HashMap;

use super::{Key, Watch};
use crate::engine::owner::Owner;

const MOST_FOR_A_NAME: usize = 8;

#[derive(Default)]
pub(super) struct Spares(HashMap<Key, Stock>);

#[derive(Default)]
struct Stock {
    waiters: usize,
    tickets: Vec<(Owner, Watch)>,
}

impl Spares {
    pub fn arrive(&mut self, key: Key) -> Option<(Owner, Watch)> {
        let stock = self.0.entry(key).or_default();
        stock.waiters += 1;
        stock.tickets.pop()
    }

    pub fn depart(&mut self, key: &Key, spare: Option<(Owner, Watch)>) {
        match self.0.get_mut(key) {
            Some(stock) if stock.waiters > 1 => {
                stock.waiters -= 1;
                if stock.tickets.len() < MOST_FOR_A_NAME {
                    stock.tickets.extend(spare);
                }
            }
            _ => drop(self.0.remove(key)),
        }
    }
}
