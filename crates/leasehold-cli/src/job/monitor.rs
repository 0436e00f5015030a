//! The monitor: a process that ends the command's group on time, whatever becomes of `leasehold`.
//!
//! It alone sends the TERM that a deadline calls for, so the group gets one. It has a process
//! group of its own, out of reach of the terminal.

use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;

use super::group::Group;
use super::{clock, sidecar};

pub const ROLE: &str = "lease-monitor";

/// Timers stand still during suspend, so the clock is read at least this often.
const LONGEST_NAP: Duration = Duration::from_millis(100);

/// When to end the group, as times on [`clock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadline {
    pub term_at: Duration,
    pub kill_at: Duration,
    /// The time between TERM and KILL if `leasehold` dies.
    pub orphan_grace: Duration,
}

impl Deadline {
    /// Brings TERM forward to `term_at`, with KILL after `grace`. Never puts either off.
    pub fn no_later_than(self, term_at: Duration, grace: Duration) -> Self {
        Self {
            term_at: self.term_at.min(term_at),
            kill_at: self.kill_at.min(term_at.saturating_add(grace)),
            ..self
        }
    }
}

/// The group's id, then the deadline's fields in microseconds. A pipe never splits so few bytes.
type Message = [[u8; 8]; 4];

/// Tells the monitor. Allocates nothing, so it is safe between fork and exec.
pub fn send(mut pipe: &PipeWriter, group: Group, deadline: Deadline) -> io::Result<()> {
    let micros = |time: Duration| i64::try_from(time.as_micros()).unwrap_or(i64::MAX);
    let message: Message = [
        group.0.as_raw().into(),
        micros(deadline.term_at),
        micros(deadline.kill_at),
        micros(deadline.orphan_grace),
    ]
    .map(i64::to_ne_bytes);
    pipe.write_all(message.as_flattened())
}

/// `None` at end-of-file.
fn receive(mut pipe: impl Read) -> Option<(Group, Deadline)> {
    let mut message = Message::default();
    pipe.read_exact(message.as_flattened_mut()).ok()?;
    let [group, term_at, kill_at, orphan_grace] = message.map(u64::from_ne_bytes);
    let deadline = Deadline {
        term_at: Duration::from_micros(term_at),
        kill_at: Duration::from_micros(kill_at),
        orphan_grace: Duration::from_micros(orphan_grace),
    };
    Some((Group(Pid::from_raw(group.try_into().ok()?)), deadline))
}

/// `leasehold`'s end of a running monitor. Dropping it calls the monitor off.
#[derive(Debug)]
pub struct Monitor {
    /// `None` once reaped, when the id may be someone else's.
    pub pid: Option<Pid>,
    pub pipe: PipeWriter,
}

impl Monitor {
    /// `running` is written before the process exists, so that we cannot die in between.
    pub fn start(running: Option<(Group, Deadline)>) -> io::Result<Self> {
        let (reader, pipe) = io::pipe()?;
        if let Some((group, deadline)) = running {
            send(&pipe, group, deadline)?;
        }
        let child = sidecar::command(ROLE)?.stdin(reader).spawn()?;
        Ok(Self {
            pid: Some(sidecar::pid_of(child)),
            pipe,
        })
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        // Before the pipe closes, which it would take for our death.
        if let Some(pid) = self.pid {
            let _ = kill(pid, Signal::SIGKILL);
            let _ = waitpid(pid, None);
        }
    }
}

/// The monitor process.
pub fn main() -> ExitCode {
    // A service manager sends TERM to every process of a service at once.
    let _ = SigSet::all().thread_block();
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_name(c"lease-monitor");

    // Unbuffered, or `poll` would miss the messages that a buffer had taken in.
    let Ok(pipe) = io::stdin().as_fd().try_clone_to_owned() else {
        return ExitCode::FAILURE;
    };
    let pipe = io::PipeReader::from(pipe);
    if let Some((group, deadline)) = receive(&pipe) {
        watch(pipe, group, deadline);
    }
    ExitCode::SUCCESS
}

fn watch(pipe: io::PipeReader, group: Group, mut deadline: Deadline) {
    let mut pipe = Some(pipe);
    let mut terminated = false;
    loop {
        // The clock first, then the pipe: a deadline written before the old one passed always counts.
        let now = clock::now();
        if let Some(open) = pipe
            .as_ref()
            .filter(|pipe| is_readable(pipe, Duration::ZERO))
        {
            match receive(open) {
                Some((_, next)) if !terminated => deadline = next,
                Some((_, next)) => {
                    deadline = Deadline {
                        kill_at: deadline.kill_at.min(next.kill_at),
                        ..next
                    }
                }
                None => {
                    deadline = deadline.no_later_than(now, deadline.orphan_grace);
                    pipe = None;
                }
            }
            continue;
        }
        if now >= deadline.term_at && !terminated {
            group.interrupt(Signal::SIGTERM);
            terminated = true;
        }
        if now >= deadline.kill_at {
            return group.signal(Signal::SIGKILL);
        }
        // The id of an empty group is free for others, so it must not be signalled later.
        if group.is_empty() {
            return;
        }
        let next = if terminated {
            deadline.kill_at
        } else {
            deadline.term_at
        };
        let nap = (next - now).min(LONGEST_NAP);
        match &pipe {
            Some(pipe) => _ = is_readable(pipe, nap),
            None => std::thread::sleep(nap),
        }
    }
}

fn is_readable(pipe: &io::PipeReader, within: Duration) -> bool {
    let millis = within.as_micros().div_ceil(1000);
    let timeout = PollTimeout::try_from(millis).unwrap_or(PollTimeout::MAX);
    poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], timeout) == Ok(1)
}
