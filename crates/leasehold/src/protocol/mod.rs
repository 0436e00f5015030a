//! The key layout, and one folder for each kind: its scripts and typed calls.

mod fair;
pub(crate) mod inspect;
pub(crate) mod keys;
mod kind;
#[cfg(test)]
mod model_tests;
mod plain;
pub(crate) mod prelude;
pub(crate) mod reply;
mod request;
mod rw;
mod semaphore;
pub(crate) mod value;

pub(crate) use kind::{Kind, Nesting, Waiting};
pub(crate) use reply::{Answer, Grant};
pub(crate) use request::{Ask, Held, Release};
pub(crate) use semaphore::Semaphore;
