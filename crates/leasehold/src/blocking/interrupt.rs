//! Ends a wait from another thread.

use tokio::sync::watch;

/// Ends the waits of [`Lock::acquire_interruptibly`](super::Lock::acquire_interruptibly), from any
/// thread. Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(watch::Sender<bool>);

impl Interrupt {
    /// One that has not been triggered.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends the waits under way, and all later ones. Locks that are held stay held.
    pub fn trigger(&self) {
        self.0.send_replace(true);
    }

    /// Whether [`trigger`](Self::trigger) has been called.
    pub fn is_triggered(&self) -> bool {
        *self.0.borrow()
    }

    pub(super) async fn triggered(&self) {
        // It fails only without a sender, and we are one.
        let _ = self.0.subscribe().wait_for(|triggered| *triggered).await;
    }
}
