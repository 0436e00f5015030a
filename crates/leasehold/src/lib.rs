//! Distributed locks on Redis, on the same keys as Java's Redisson.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

#[cfg(feature = "blocking")]
pub mod blocking;
mod client;
mod config;
mod diagnosis;
mod engine;
mod error;
mod guard;
mod inspect;
mod latch;
mod listing;
mod lock;
#[cfg(feature = "macros")]
#[doc(hidden)]
pub mod macro_support;
#[cfg(feature = "metrics")]
pub mod metrics;
pub mod patterns;
mod plain_semaphore;
mod protocol;
mod rate_limiter;
mod run;
mod transport;
mod value;

pub use client::Client;
pub use config::{ClusterPubSub, Config, Credentials, ReplicaAcks, TlsVerification};
pub use diagnosis::{Finding, Verdict};
pub use error::{Error, Loss, Result};
pub use guard::{Guard, GuardRef};
pub use latch::Latch;
#[cfg(feature = "macros")]
#[doc = include_str!("locked.md")]
pub use leasehold_macros::locked;
pub use listing::Listing;
pub use lock::{Lock, RwLock};
pub use plain_semaphore::PlainSemaphore;
pub use protocol::inspect::{Holder, Kind, Side, Status};
pub use protocol::rate_limiter::Rate;
pub use rate_limiter::{Admission, RateLimiter};
