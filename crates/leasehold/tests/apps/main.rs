//! What applications use on top of the locks.

#[cfg(feature = "blocking")]
mod blocking;
mod cache;
mod election;
#[cfg(all(feature = "blocking", feature = "macros"))]
mod locked;
#[path = "../suite/support/logs.rs"]
mod logs;
#[cfg(feature = "metrics")]
mod metrics;
mod once;
mod support;
mod value;
mod warnings;
