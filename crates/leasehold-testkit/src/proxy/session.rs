//! One proxied connection. Each direction reads frames into a queue and writes them out from it,
//! so that what is held survives its sender.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use super::trap::{Action, Snare};
use super::{Request, State, resp};
use crate::background::dial;
use crate::slot_of;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Flow {
    Open,
    Stalled,
    Cut,
}

/// Frames that are written together, once `due` has come and `snare` has let go.
struct Parcel {
    bytes: Vec<u8>,
    due: Instant,
    snare: Option<Arc<Snare>>,
}

/// Pairs replies with requests, by counting both.
#[derive(Debug, Default)]
struct Ledger {
    requests: usize,
    replies: usize,
    in_burst: bool,
    snared: HashMap<usize, Arc<Snare>>,
}

#[derive(Debug)]
pub(super) struct Session {
    id: usize,
    state: Arc<Mutex<State>>,
    flow: watch::Sender<Flow>,
    subscribed: AtomicBool,
    ledger: Mutex<Ledger>,
}

type Inspect = fn(&Session, &mut State, &mut Vec<u8>) -> Option<Arc<Snare>>;

impl Session {
    pub(super) fn open(shared: &Arc<Mutex<State>>) -> Arc<Self> {
        let mut state = shared.lock().unwrap();
        let flow = match state.blackholed {
            true => Flow::Stalled,
            false => Flow::Open,
        };
        let session = Arc::new(Self {
            id: state.next_session,
            state: shared.clone(),
            flow: watch::Sender::new(flow),
            subscribed: AtomicBool::new(false),
            ledger: Mutex::default(),
        });
        state.next_session += 1;
        state.counts.connections += 1;
        state.sessions.retain(|other| other.strong_count() > 0);
        state.sessions.push(Arc::downgrade(&session));
        session
    }

    pub(super) fn has_subscribed(&self) -> bool {
        self.subscribed.load(Ordering::Relaxed)
    }

    pub(super) fn set_flow(&self, flow: Flow) {
        self.flow.send_modify(|now| {
            if *now != Flow::Cut {
                *now = flow;
            }
        });
    }

    async fn until(&self, flow: Flow) {
        let _ = self.flow.subscribe().wait_for(|now| *now == flow).await;
    }

    pub(super) async fn relay(self: Arc<Self>, client: TcpStream, server_port: u16) {
        let traffic = async {
            let Ok(server) = dial(server_port).await else {
                return self.until(Flow::Open).await;
            };
            let (from_client, to_client) = client.into_split();
            let (from_server, to_server) = server.into_split();
            let requests = async {
                self.pump(from_client, to_server, Self::on_request).await;
                // The server still answers what it was sent, and then closes.
                std::future::pending().await
            };
            tokio::select! {
                () = requests => {}
                () = self.pump(from_server, to_client, Self::on_reply) => {}
            }
        };
        tokio::select! {
            biased;
            () = self.until(Flow::Cut) => {}
            () = traffic => {}
        }
    }

    async fn pump(&self, mut from: OwnedReadHalf, mut to: OwnedWriteHalf, inspect: Inspect) {
        let (queue, mut queued) = mpsc::unbounded_channel();
        let read = async move {
            let mut buffer = Vec::with_capacity(64 * 1024);
            while from.read_buf(&mut buffer).await.is_ok_and(|read| read > 0) {
                for parcel in self.parcels(&mut buffer, inspect) {
                    let _ = queue.send(parcel);
                }
            }
        };
        let write = async move {
            while let Some(Parcel { bytes, due, snare }) = queued.recv().await {
                if due > Instant::now() {
                    tokio::time::sleep_until(due).await;
                }
                if let Some(snare) = snare {
                    if snare.action == Action::DropReply {
                        self.set_flow(Flow::Cut);
                    }
                    snare.progress.send_modify(|now| now.caught = true);
                    snare.until(|now| now.released).await;
                }
                self.until(Flow::Open).await;
                let _ = to.write_all(&bytes).await;
            }
            // A blackhole hides the close too.
            self.until(Flow::Open).await;
        };
        tokio::join!(read, write);
    }

    /// Takes the whole frames out of `buffer`.
    fn parcels(&self, buffer: &mut Vec<u8>, inspect: Inspect) -> Vec<Parcel> {
        let mut state = self.state.lock().unwrap();
        let due = Instant::now() + state.delay;
        let mut parcels: Vec<Parcel> = Vec::new();
        let mut taken = 0;
        while let Some(length) = resp::frame_len(&buffer[taken..]) {
            let mut bytes = buffer[taken..taken + length].to_vec();
            taken += length;
            match (inspect(self, &mut state, &mut bytes), parcels.last_mut()) {
                (None, Some(last)) => last.bytes.append(&mut bytes),
                (snare, _) => parcels.push(Parcel { bytes, due, snare }),
            }
        }
        buffer.drain(..taken);
        parcels
    }

    fn on_request(&self, state: &mut State, frame: &mut Vec<u8>) -> Option<Arc<Snare>> {
        let name = resp::words(frame).next().unwrap_or_default();
        let name = String::from_utf8_lossy(name).to_ascii_uppercase();
        let mut ledger = self.ledger.lock().unwrap();
        state.counts.round_trips += usize::from(!ledger.in_burst);
        state.counts.commands += 1;
        *state.counts.by_name.entry(name.clone()).or_default() += 1;
        for recording in state.recordings.iter().filter_map(Weak::upgrade) {
            let arguments = resp::words(frame).skip(1);
            let mut words = vec![name.clone()];
            words.extend(arguments.map(|word| String::from_utf8_lossy(word).into_owned()));
            let connection = self.id;
            let request = Request { connection, words };
            recording.lock().unwrap().push(request);
        }
        if name.ends_with("SUBSCRIBE") {
            self.subscribed.store(true, Ordering::Relaxed);
        }

        let matches = |snare: &Arc<Snare>| memchr::memmem::find(frame, &snare.needle).is_some();
        let found = state.snares.iter().position(matches);
        let snare = found.map(|index| state.snares.remove(index));
        if let Some(snare) = &snare {
            // Messages upset the count, so on a subscribed connection the next frame must do.
            let reply = match self.has_subscribed() {
                true => ledger.replies,
                false => ledger.requests,
            };
            ledger.snared.insert(reply, snare.clone());
        }
        ledger.requests += 1;
        ledger.in_burst = true;

        resp::swap_ports(frame, &state.inward);
        if state.rejects_cross_slot && name.starts_with("EVAL") && spans_slots(frame) {
            // The server gives the refusal, which keeps it in order with the other replies.
            let refusal = "return {err=\"CROSSSLOT Keys in request don't hash to the same slot\"}";
            *frame = redis::cmd("EVAL").arg(refusal).arg(0).get_packed_command();
        }
        snare.filter(|snare| snare.action == Action::HoldRequest)
    }

    #[expect(clippy::ptr_arg, reason = "shares its signature with `on_request`")]
    fn on_reply(&self, state: &mut State, frame: &mut Vec<u8>) -> Option<Arc<Snare>> {
        resp::swap_ports(frame, &state.outward);
        let mut ledger = self.ledger.lock().unwrap();
        let reply = ledger.replies;
        ledger.replies += 1;
        ledger.in_burst = false;
        let snare = ledger.snared.remove(&reply)?;
        let wants_reply = snare.action != Action::HoldRequest;
        if wants_reply && frame.starts_with(b"-NOSCRIPT") {
            state.snares.insert(0, snare);
            return None;
        }
        snare.progress.send_modify(|now| now.answered = true);
        wants_reply.then_some(snare)
    }
}

fn spans_slots(script_call: &[u8]) -> bool {
    let mut words = resp::words(script_call).skip(2);
    let keys = words.next().and_then(resp::number).unwrap_or(0);
    let mut slots = words.take(keys).map(slot_of);
    let first = slots.next();
    slots.any(|slot| Some(slot) != first)
}
