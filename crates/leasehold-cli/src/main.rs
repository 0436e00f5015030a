//! The `leasehold` command: `flock` for a fleet.

mod args;
#[allow(dead_code)]
mod connection;
mod duration;
mod exit;
mod manual;
mod terminal;

use std::process::ExitCode;

use args::Command;
use connection::Connection;
use exit::Outcome;

fn main() -> ExitCode {
    exit::report(args::parse().and_then(|(command, connection)| dispatch(command, &connection)))
}

fn dispatch(command: Command, _connection: &Connection) -> Outcome {
    match command {
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { directory } => manual::man(directory.as_deref()),
    }
}

/// Runs an async subcommand on this thread; more threads would only slow the start.
#[allow(dead_code)]
fn block_on(subcommand: impl Future<Output = Outcome>) -> Outcome {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(subcommand)
}
