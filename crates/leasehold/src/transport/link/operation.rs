//! A call on its way, with the place for its reply.

use std::time::Duration;

use redis::Value;
use tokio::sync::{mpsc, oneshot};

use crate::transport::{Call, Fault};

type Outcome = Result<Value, Fault>;

pub(in crate::transport) enum ReplyTo {
    One(oneshot::Sender<Outcome>),
    Many(usize, mpsc::UnboundedSender<(usize, Outcome)>),
}

pub(in crate::transport) struct Operation {
    pub call: Call,
    reply_to: ReplyTo,
    /// In place of the configured timeouts.
    pub timeout: Option<Duration>,
    /// On Cluster.
    pub slot: Option<u16>,
    /// Its batch was turned away as a whole, so it now goes in a call of its own.
    pub alone: bool,
    /// It follows an ASK.
    pub asking: bool,
    /// How often it was turned away unrun.
    pub detours: u8,
}

impl Operation {
    pub fn new(call: Call, reply_to: ReplyTo, timeout: Option<Duration>) -> Self {
        Self {
            call,
            reply_to,
            timeout,
            slot: None,
            alone: false,
            asking: false,
            detours: 0,
        }
    }

    /// Its caller has gone, and has cleaned up as if it had run.
    pub fn is_cancelled(&self) -> bool {
        matches!(&self.reply_to, ReplyTo::One(sender) if sender.is_closed())
    }

    pub fn finish(self, outcome: Outcome) {
        // The caller may have stopped listening.
        match self.reply_to {
            ReplyTo::One(sender) => drop(sender.send(outcome)),
            ReplyTo::Many(index, sender) => drop(sender.send((index, outcome))),
        }
    }

    pub fn fail(self, fault: Fault) {
        self.finish(Err(fault));
    }
}

pub(super) fn fail_all(operations: impl IntoIterator<Item = Operation>, fault: &Fault) {
    for operation in operations {
        operation.fail(fault.clone());
    }
}
