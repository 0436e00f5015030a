use std::sync::Arc;

use tokio::sync::watch;

use crate::{eventually_blocking, soon};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    DropReply,
    HoldRequest,
    HoldReply,
}

#[derive(Debug, Default)]
pub(super) struct Progress {
    pub(super) caught: bool,
    pub(super) answered: bool,
    pub(super) released: bool,
}

/// The proxy's side of a [`Trap`].
#[derive(Debug)]
pub(super) struct Snare {
    pub(super) action: Action,
    pub(super) needle: Vec<u8>,
    pub(super) progress: watch::Sender<Progress>,
}

impl Snare {
    pub(super) async fn until(&self, reached: impl Fn(&Progress) -> bool) {
        let _ = self.progress.subscribe().wait_for(reached).await;
    }
}

/// A fault that waits for one request. Dropping this leaves it in place.
///
/// A trap for a reply lets `NOSCRIPT` through and waits for the next match. A trap for a request
/// cannot know, so run the script once beforehand.
#[derive(Clone, Debug)]
pub struct Trap(pub(super) Arc<Snare>);

impl Trap {
    /// Whether the request or reply has been held or dropped.
    pub fn is_caught(&self) -> bool {
        self.0.progress.borrow().caught
    }

    /// Waits until the request or reply has been held or dropped.
    pub async fn caught(&self) {
        soon("the trap catches", self.0.until(|now| now.caught)).await;
    }

    /// Like [`caught`](Self::caught), but blocks the thread.
    pub fn caught_blocking(&self) {
        eventually_blocking("the trap catches", || self.is_caught());
    }

    /// Lets what is held go on. A request reaches the server even if its client has closed since.
    pub fn release(&self) {
        self.0.progress.send_modify(|now| now.released = true);
    }

    /// Releases what is held, and waits until the server has answered the request.
    pub async fn deliver(&self) {
        self.release();
        soon("the held request runs", self.0.until(|now| now.answered)).await;
    }
}
