use std::collections::HashSet;

use super::{Judge, Rule};
use crate::{Event, Hold};

pub(super) fn check_tokens(judge: &mut Judge, lock: &str, holds: &[Hold]) {
    let (mut seen, mut highest) = (HashSet::new(), 0);
    for hold in holds {
        let Some(token) = hold.token else { continue };
        if !seen.insert(token) {
            let detail = format!("{} got token {token}, which was used before", hold.client);
            judge.convict(Rule::TokensRise, Some(lock), hold.start, detail);
        } else if token < highest {
            // A holder whose key was destroyed may start its work after its successor has.
            let detail = format!("{} got token {token} after {highest}", hold.client);
            judge.weigh(Rule::TokensRise, lock, (hold.start, hold.start), detail);
        }
        highest = highest.max(token);
    }
}

/// Each writer adds one to what it read, so two that store the same value have lost an update.
pub(super) fn check_store(judge: &mut Judge) {
    let mut seen = HashSet::new();
    for event in &judge.history.events {
        if let Event::Stored { lock, value, at } = event
            && !seen.insert((lock, value))
        {
            let detail = format!("the store accepted {value} twice");
            judge.convict(Rule::NoLostUpdate, Some(lock), *at, detail);
        }
    }
}
