//! Starting this executable again, in one of its two small roles.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, Stdio};

use nix::unistd::Pid;

use super::{monitor, witness};

/// Plays the role that this process was started for, if any.
pub fn play_role() -> Option<ExitCode> {
    match std::env::args_os().next()?.to_str()? {
        monitor::ROLE => Some(monitor::main()),
        witness::ROLE => Some(witness::main()),
        _ => None,
    }
}

/// The role is the process's name, so that killing `leasehold` by name spares the monitor.
pub fn command(role: &str) -> io::Result<Command> {
    let mut command = Command::new(executable()?);
    command
        .arg0(role)
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Ok(command)
}

fn executable() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") {
        // Still this version if the file was replaced during a long wait.
        Ok("/proc/self/exe".into())
    } else {
        std::env::current_exe()
    }
}

/// Children are reaped by id, because `std` cannot tell when one stops.
pub fn pid_of(child: Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}
