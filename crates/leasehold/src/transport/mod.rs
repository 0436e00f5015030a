//! Carries scripts and wake-ups to and from the right server.
