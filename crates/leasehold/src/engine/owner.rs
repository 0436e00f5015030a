//! Owner ids: `<label>:<pid>:<random>:<start time>`.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::error::{Error, Result};

/// The part of an id that differs between acquisitions. Holds keep this, not the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Owner {
    random: u64,
    started_us: u64,
}

pub(super) struct Owners {
    process: String,
    next: AtomicU64,
}

impl Owners {
    pub fn new(label: Option<&str>) -> Result<Self> {
        let label = label.map_or_else(
            || {
                gethostname::gethostname()
                    .to_string_lossy()
                    .replace(['{', '}'], "")
            },
            str::to_owned,
        );
        // Containers share labels and pids, so uniqueness rests on this number.
        let start = getrandom::u64()
            .map_err(|cause| Error::invalid(format!("no random numbers for owner ids: {cause}")))?;
        Ok(Self {
            process: format!("{label}:{}:", std::process::id()),
            next: AtomicU64::new(start),
        })
    }

    pub fn next(&self) -> Owner {
        let started = SystemTime::now().duration_since(UNIX_EPOCH);
        Owner {
            random: self.next.fetch_add(1, Ordering::Relaxed),
            started_us: started.unwrap_or_default().as_micros() as u64,
        }
    }

    /// Written by hand since `format!` is a noticeable share of a renewal.
    pub fn text(&self, owner: Owner) -> String {
        let digit = |place: u32| b"0123456789abcdef"[(owner.random >> (place * 4)) as usize & 15];
        let mut text = String::with_capacity(self.process.len() + 33);
        text.push_str(&self.process);
        text.extend((0..16).rev().map(|place| char::from(digit(place))));
        text.push(':');
        text.push_str(itoa::Buffer::new().format(owner.started_us));
        text
    }
}
