//! Distributed locks on Redis, on the same keys as Java's Redisson.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod config;
mod error;
mod transport;

pub use config::{ClusterPubSub, Config, Credentials, ReplicaAcks, TlsVerification};
pub use error::{Error, Loss, Result};
