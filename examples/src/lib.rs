//! The stage for the examples: a private PostgreSQL, more processes, and HTTP on loopback.

pub mod fleet;
pub mod http;
pub mod postgres;
