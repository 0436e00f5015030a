//! Durations on the command line.

use std::time::Duration;

/// Reads `500ms`, `30s` or `2m`, or a bare number of seconds as `flock` does.
pub fn parse(text: &str) -> Result<Duration, String> {
    match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string()),
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string()),
    }
    .map_err(|cause| format!("{cause}; write a duration like 500ms, 30s, 2m or 1.5"))
}

/// As [`parse`], for lengths that cannot be zero.
pub fn positive(text: &str) -> Result<Duration, String> {
    Some(parse(text)?)
        .filter(|length| !length.is_zero())
        .ok_or("it must be more than zero".into())
}
