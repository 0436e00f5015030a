//! The witness: a process inside the command's group that notices what the terminal does to it.
//!
//! A terminal signals a whole group, but a parent learns only what happens to its own children.
//! The witness exits with the signal's number at Ctrl-C, Ctrl-\ or a hang-up, even if the command
//! catches it, and stops when any member of the group reaches for a terminal that it lacks.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, setpgid};

use super::group::Group;
use super::sidecar;

pub const ROLE: &str = "lease-witness";

const REPORTED: [Signal; 3] = [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT];
/// Higher in number than the reported signals, so one of those is taken first if both are pending.
const DISMISSAL: Signal = Signal::SIGTERM;

/// Starts a witness, which waits for [`invite`] on the returned line.
///
/// It joins only after its exec: stopped before that, it would leave `leasehold` stuck in the spawn.
pub fn start() -> io::Result<(Pid, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    let child = sidecar::command(ROLE)?
        .stdin(OwnedFd::from(theirs))
        .spawn()?;
    Ok((sidecar::pid_of(child), ours))
}

/// Asks the witness to join `group`. It closes the line once it has. Safe between fork and exec.
pub fn invite(mut line: &UnixStream, group: Group) -> io::Result<()> {
    line.write_all(&group.0.as_raw().to_ne_bytes())
}

/// Puts a new witness into a group that is already running.
pub fn replace(group: Group) -> Option<Pid> {
    let (pid, line) = start().ok()?;
    let _ = invite(&line, group);
    Some(pid)
}

/// The signal that a witness reports with this exit status.
pub fn report(status: i32) -> Option<Signal> {
    Signal::try_from(status)
        .ok()
        .filter(|signal| REPORTED.contains(signal))
}

/// Ends the witness, and returns a signal that it had seen but not yet reported.
pub fn dismiss(pid: Pid) -> Option<Signal> {
    let _ = kill(pid, DISMISSAL);
    loop {
        let _ = kill(pid, Signal::SIGCONT);
        match waitpid(pid, Some(WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Stopped(..)) => {}
            Ok(WaitStatus::Exited(_, status)) => return report(status),
            _ => return None,
        }
    }
}

/// The witness process.
pub fn main() -> ExitCode {
    let mut blocked = SigSet::all();
    blocked.remove(Signal::SIGTTIN);
    blocked.remove(Signal::SIGTTOU);
    let _ = blocked.thread_set_mask();
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_name(c"lease-witness");

    if join().is_err() {
        return ExitCode::SUCCESS;
    }
    let awaited = SigSet::from_iter(REPORTED) | DISMISSAL;
    ExitCode::from(awaited.wait().map_or(0, |signal| signal as u8))
}

fn join() -> io::Result<()> {
    let mut line = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut group = [0; 4];
    line.read_exact(&mut group)?;
    setpgid(Pid::this(), Pid::from_raw(i32::from_ne_bytes(group)))?;
    // Fails if nobody waits for it.
    let _ = line.shutdown(std::net::Shutdown::Write);
    Ok(())
}
