//! Starting the command, with no moment at which it runs unmonitored.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::sys::signal::SigSet;
use nix::unistd::{Pid, tcsetpgrp};

use super::group::Group;
use super::monitor::{self, Deadline, Monitor};
use super::{clock, sidecar, witness};
use crate::exit::{self, Failure};

/// Starts `command` as the leader of a new group, in the foreground of `terminal` if one is given.
pub fn start(
    mut command: Command,
    monitor: &Monitor,
    deadline: Deadline,
    witness: Option<UnixStream>,
    terminal: Option<&File>,
) -> Result<Group, Failure> {
    let pipe = monitor.pipe.try_clone()?;
    let terminal = terminal.map(File::try_clone).transpose()?;
    // The child reports to the monitor itself. Its copy of the pipe stays open until the exec, so
    // even if we are killed now, the monitor learns of the group before it sees end-of-file.
    let prepare = move || {
        let group = Group(Pid::this());
        monitor::send(&pipe, group, deadline)?;
        if let Some(mut line) = witness.as_ref() {
            witness::invite(line, group)?;
            let _ = line.read_exact(&mut [0]);
        }
        if clock::now() >= deadline.term_at {
            return Err(Errno::ETIMEDOUT.into());
        }
        if let Some(terminal) = &terminal {
            let _ = tcsetpgrp(terminal, group.0);
        }
        Ok(SigSet::empty().thread_set_mask()?)
    };
    // SAFETY: `prepare` runs between fork and exec. It makes only async-signal-safe system calls,
    // and neither allocates nor locks.
    #[allow(unsafe_code)]
    unsafe {
        command.process_group(0).pre_exec(prepare)
    };
    match command.spawn() {
        Ok(child) => Ok(Group(sidecar::pid_of(child))),
        Err(_) if clock::now() >= deadline.term_at => Err(Failure::new(
            exit::LOST,
            "the lock's time ran out before the command could start",
        )),
        Err(error) => Err(cannot_run(&command, &error)),
    }
}

/// Becomes `command`, which stays in the group that an enclosing `leasehold run` supervises.
pub fn replace_process(mut command: Command) -> Failure {
    let _ = SigSet::empty().thread_set_mask();
    let error = command.exec();
    cannot_run(&command, &error)
}

fn cannot_run(command: &Command, error: &io::Error) -> Failure {
    let status = match error.kind() {
        io::ErrorKind::NotFound => exit::NOT_FOUND,
        _ => exit::CANNOT_RUN,
    };
    Failure::new(
        status,
        format!("cannot run {:?}: {error}", command.get_program()),
    )
}
