use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::Event;

pub(crate) const EXTENSION: &str = "jsonl";

/// One process's events, a line of JSON each. Nothing is buffered, so they survive a SIGKILL.
#[derive(Debug)]
pub struct Journal(File);

impl Journal {
    pub fn create(folder: &Path, author: &str) -> io::Result<Self> {
        let path = folder.join(format!("{author}.{EXTENSION}"));
        let file = File::options().append(true).create_new(true).open(path);
        file.map(Self)
    }

    /// Panics if it cannot write, since a history with gaps proves nothing.
    pub fn record(&self, event: &Event) {
        let mut line = serde_json::to_vec(event).expect("an event is valid JSON");
        line.push(b'\n');
        (&self.0).write_all(&line).expect("cannot write a journal");
    }
}
