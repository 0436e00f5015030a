//! What applications use on top of the locks.

#[cfg(feature = "blocking")]
mod blocking;
#[cfg(all(feature = "blocking", feature = "macros"))]
mod locked;
#[path = "../suite/support/logs.rs"]
mod logs;
mod support;
