//! Writing for people. Use these, not `println!`, which panics on a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};

/// Makes other people's text safe for a terminal: control characters, and the marks that reorder
/// text, are spelled out.
pub fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_command(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Whether a terminal would obey this character instead of showing it.
pub fn is_command(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes one escaped line to stderr, in one piece, so that it does not mix with other output.
pub fn say(message: impl Display) {
    let line = format!("leasehold: {}\n", escape(&message.to_string()));
    // With stderr gone there is nobody to tell.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Writes to stdout as is. With `?`, a closed pipe ends the subcommand quietly.
pub fn print(output: impl AsRef<[u8]>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(output.as_ref())?;
    stdout.flush()
}
