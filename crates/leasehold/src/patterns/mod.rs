//! What a lock is usually wanted for: a job run once, a cache filled once, one leader.
//!
//! They use the crate's public API and nothing else, so each can be copied and changed.

mod cache;
mod election;
mod flight;
mod once;

pub use cache::Cache;
pub use election::{Election, Leader, Term, Watch};
pub use once::run_once;
