//! What is counted and timed. Without the `metrics` feature, it compiles to nothing.

#[cfg(feature = "metrics")]
pub(crate) mod groups;
#[cfg(feature = "metrics")]
pub(crate) mod series;

use std::time::Duration;

use crate::error::Loss;

#[cfg_attr(not(feature = "metrics"), expect(dead_code))]
pub(super) enum Measure {
    Acquired(Duration),
    Busy(Duration),
    Failed(Duration),
    HoldBegan,
    HoldEnded(Duration),
    LongHold,
    Renewed,
    RenewalFailed,
    Lost(Loss),
    ReleasedByNonHolder,
    ReleaseFailed,
}

#[cfg(feature = "metrics")]
pub(super) fn measure(lock: &str, measure: Measure) {
    series::record(groups::label_for(lock), measure);
}

#[cfg(not(feature = "metrics"))]
pub(super) fn measure(_lock: &str, _measure: Measure) {}
