//! Real Redis servers on free ports, and a fault proxy.
