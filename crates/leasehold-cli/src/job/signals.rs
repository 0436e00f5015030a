//! The signals that `leasehold run` receives, as one stream.

use std::io;
use std::task::Poll;

use nix::libc;
use nix::sys::signal::{SigSet, Signal, raise};
use tokio::signal::unix::{self, SignalKind};
use tokio::sync::mpsc;

/// The signals that ask a process to end.
pub const ENDING: [Signal; 4] = [
    Signal::SIGINT,
    Signal::SIGTERM,
    Signal::SIGHUP,
    Signal::SIGQUIT,
];
/// The signals by which a terminal stops a process.
pub const STOPPING: [Signal; 3] = [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU];

#[derive(Debug)]
pub struct Signals {
    caught: Vec<(Signal, unix::Signal)>,
    stops: mpsc::UnboundedReceiver<Signal>,
}

impl Signals {
    /// Must be called before any other thread starts, so that each inherits the signal mask.
    pub fn listen(at_terminal: bool) -> io::Result<Self> {
        let (stop, stops) = mpsc::unbounded_channel();
        if at_terminal {
            // Blocked rather than caught: only then may a background process take the terminal
            // back, and the default action stays in place for `suspend`.
            let stopping = SigSet::from_iter(STOPPING);
            stopping.thread_block()?;
            std::thread::Builder::new().spawn(move || {
                while stopping
                    .wait()
                    .is_ok_and(|signal| stop.send(signal).is_ok())
                {}
            })?;
        }
        let caught = ENDING
            .into_iter()
            .chain([Signal::SIGCHLD, Signal::SIGWINCH])
            .filter(|&signal| signal != Signal::SIGHUP || !under_nohup())
            .map(|signal| Ok((signal, unix::signal(SignalKind::from_raw(signal as i32))?)))
            .collect::<io::Result<_>>()?;
        Ok(Self { caught, stops })
    }

    /// The next signal, those that ask us to end first. Cancel safe.
    pub async fn next(&mut self) -> Signal {
        std::future::poll_fn(|context| {
            for (signal, stream) in &mut self.caught {
                if stream.poll_recv(context).is_ready() {
                    return Poll::Ready(*signal);
                }
            }
            match self.stops.poll_recv(context) {
                Poll::Ready(Some(signal)) => Poll::Ready(signal),
                _ => Poll::Pending,
            }
        })
        .await
    }

    /// Awaits `work` while no command is running, or gives it up at a signal that asks us to end.
    pub async fn unless_ended<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Signal> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                signal = self.next() => {
                    if ENDING.contains(&signal) {
                        return Err(signal);
                    } else if STOPPING.contains(&signal) {
                        suspend(signal);
                    }
                }
                done = &mut work => return Ok(done),
            }
        }
    }
}

/// Stops this process, and returns when it is continued, or at once if no shell could continue it.
pub fn suspend(signal: Signal) {
    let _ = raise(signal);
    let _ = SigSet::from(signal).thread_unblock();
    let _ = SigSet::from(signal).thread_block();
}

/// Ends this process by `signal`, which is how a shell knows to abandon its script or loop.
pub fn die_by(signal: Signal) {
    // SAFETY: the default action runs none of our code.
    #[allow(unsafe_code)]
    let _ = unsafe { nix::sys::signal::signal(signal, nix::sys::signal::SigHandler::SigDfl) };
    let _ = raise(signal);
}

/// Whether HUP came to us ignored. It then stays so, for us and for the command.
fn under_nohup() -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    #[allow(unsafe_code)]
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
