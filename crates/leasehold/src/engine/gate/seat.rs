//! One task's place in a local queue.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::OptionFuture;
use tokio::sync::Notify;

use super::{Deference, Gate, Gates, Key, Lane, Slot};
use crate::engine::clock::Moment;
use crate::engine::hold::Hold;
use crate::engine::lock;
use crate::engine::owner::Owner;
use crate::engine::plan::Subject;
use crate::engine::wait::{POLL, poll_delay};

/// How long the head counts on a local holder's release before it asks Redis and subscribes,
/// which is how it would learn of a forced unlock or an expiry.
const LOCAL_HOLDER_QUIET: Duration = Duration::from_millis(20);

pub(in crate::engine) enum Turn {
    /// With whether others wait behind.
    Ask {
        crowded: bool,
    },
    Handed(Arc<Hold>),
    /// The limit has passed, and the lock is known to be taken.
    Busy,
}

enum Step {
    Take(Turn),
    Sleep(Moment, Option<Arc<Notify>>),
}

/// Dropping it leaves the queue.
pub(in crate::engine) struct Seat<'a> {
    gates: &'a Gates,
    subject: &'a Subject,
    key: Key,
    number: u64,
    slot: Arc<Slot>,
    seated: bool,
}

impl<'a> Seat<'a> {
    pub(super) fn new(
        gates: &'a Gates,
        subject: &'a Subject,
        key: Key,
        number: u64,
        slot: Arc<Slot>,
    ) -> Self {
        Self {
            gates,
            subject,
            key,
            number,
            slot,
            seated: true,
        }
    }

    pub async fn turn(&mut self, limit: Moment) -> Turn {
        let mut heard = false;
        loop {
            let step = self.with(|gate, place| step(gate, place, heard, limit));
            let (until, bell) = match step {
                Some(Step::Take(turn)) => return turn,
                Some(Step::Sleep(until, bell)) => (until, bell),
                None => {
                    self.seated = false;
                    let handed = lock(&self.slot.handed).take();
                    return handed.map_or(Turn::Busy, Turn::Handed);
                }
            };
            let message = OptionFuture::from(bell.as_deref().map(Notify::notified));
            heard = tokio::select! {
                biased;
                () = self.slot.wake.notified() => false,
                Some(()) = message => true,
                () = until.reached() => false,
            };
        }
    }

    /// Leaves the queue with a hold, and lets in as many as the server has room for.
    pub fn granted(mut self, hold: Option<&Hold>, room: usize, spare_ticket: Option<Owner>) {
        let exclusive = self.subject.kind.traits().exclusive;
        self.leave(spare_ticket, |gate| {
            let now = Moment::now();
            if room >= gate.waiters.len() {
                gate.busy_until = Moment::PAST;
            } else {
                gate.learn_busy(now);
            }
            if let Some(hold) = hold.filter(|_| exclusive) {
                gate.holder = Some(hold.owner);
                gate.deference = Deference::default();
                gate.quiet_until = now + LOCAL_HOLDER_QUIET;
            }
            let idle = gate.waiters.iter_mut().filter(|waiter| !waiter.asking);
            for waiter in idle.take(room) {
                waiter.admitted = true;
                waiter.slot.wake.notify_one();
            }
        });
    }

    /// Notes a refusal. The head then listens on `channel`, at the server of `refuser`.
    pub fn refused(
        &self,
        expires_in: Option<Duration>,
        refuser: &Subject,
        channel: impl FnOnce() -> String,
    ) {
        let mut guessed = false;
        self.with(|gate, place| {
            guessed = std::mem::take(&mut gate.guessed);
            let now = Moment::now();
            gate.learn_busy(now);
            let waiter = &mut gate.waiters[place];
            (waiter.asking, waiter.admitted) = (false, false);
            if place > 0 {
                return;
            }
            let delay = expires_in.unwrap_or(POLL).min(poll_delay());
            gate.ask_at = gate.ask_at.min(now + delay);
            // The bell rings once the subscription stands, so no release falls in between.
            gate.watch.get_or_insert_with(|| {
                let bell = Arc::new(Notify::new());
                (
                    bell.clone(),
                    refuser.core.transport().subscribe(channel(), bell),
                )
            });
        });
        if guessed {
            let name = Key::shared(self.subject);
            lock(&self.gates.inner).crowds.guessed_wrong(&name);
        }
    }

    /// Stops listening, so that the next refusal picks the server anew.
    pub fn unwatch(&self) {
        self.with(|gate, _| gate.watch = None);
    }

    /// Notes that the server was out of reach. True if this waiter is to ride the outage out.
    pub fn failed(&self) -> bool {
        let noted = self.with(|gate, place| {
            (gate.busy_until, gate.ask_at) = (Moment::PAST, Moment::PAST);
            // Those who never had an answer find out for themselves, and not one after another.
            let newcomers = gate
                .waiters
                .iter_mut()
                .filter(|waiter| !waiter.patient && !waiter.admitted);
            for waiter in newcomers {
                waiter.admitted = true;
                waiter.slot.wake.notify_one();
            }
            gate.waiters[place].patient
        });
        noted.unwrap_or(false)
    }

    pub fn knows_busy(&self) -> bool {
        self.with(|gate, _| Moment::now() < gate.busy_until) == Some(true)
    }

    /// `None` once a hand-off has taken this seat out of the queue.
    fn with<T>(&self, act: impl FnOnce(&mut Gate, usize) -> T) -> Option<T> {
        let mut inner = lock(&self.gates.inner);
        let gate = inner.gates.get_mut(&self.key)?;
        let place = gate.place_of(self.number)?;
        Some(act(gate, place))
    }

    fn leave(&mut self, spare_ticket: Option<Owner>, tell_others: impl FnOnce(&mut Gate)) {
        if !std::mem::take(&mut self.seated) {
            return;
        }
        let mut inner = lock(&self.gates.inner);
        let Some(gate) = inner.gates.get_mut(&self.key) else {
            return;
        };
        let Some(place) = gate.place_of(self.number) else {
            return;
        };
        gate.waiters.remove(place);
        if gate.waiters.is_empty() {
            let watch = inner.gates.remove(&self.key).and_then(|gate| gate.watch);
            if let Lane::Own(_) = self.key.lane {
                let (name, spare) = (Key::shared(self.subject), spare_ticket.zip(watch));
                inner.crowds.depart(&name, self.number, spare);
            }
            return;
        }
        tell_others(gate);
        if place == 0 {
            gate.stir(gate.quiet_until);
        }
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.leave(None, |_| {});
        let unclaimed = lock(&self.slot.handed).take();
        drop(unclaimed.map(|hold| hold.leave()));
    }
}

impl Gate {
    fn place_of(&self, number: u64) -> Option<usize> {
        self.waiters
            .binary_search_by_key(&number, |waiter| waiter.number)
            .ok()
    }

    fn learn_busy(&mut self, now: Moment) {
        // While the server answers, newcomers are patient as they join.
        if self.busy_until == Moment::PAST {
            self.waiters
                .iter_mut()
                .for_each(|waiter| waiter.patient = true);
        }
        self.busy_until = now + POLL * 2;
    }
}

/// Decides what the waiter at `place` does next. `heard` says that a message woke it.
fn step(gate: &mut Gate, place: usize, heard: bool, limit: Moment) -> Step {
    let now = Moment::now();
    let is_head = place == 0;
    if heard {
        gate.ask_at = Moment::PAST;
        if let Some(until) = gate.deference.quiet_until(now, limit) {
            gate.quiet_until = until;
        }
    }
    if now >= limit && now < gate.busy_until {
        return Step::Take(Turn::Busy);
    }
    // Past the limit with no recent answer, it asks once: busy and unreachable must not be mixed.
    if now < limit && !gate.waiters[place].admitted {
        if !is_head {
            // Only once, or a long queue would wake as a whole at each grant.
            let alarm = &mut gate.waiters[place].alarm;
            let once = alarm.is_none() && now < gate.quiet_until;
            let at = alarm.insert(if once {
                gate.quiet_until
            } else {
                Moment::NEVER
            });
            return Step::Sleep(limit.min(*at), None);
        } else if now < gate.quiet_until {
            return Step::Sleep(limit.min(gate.quiet_until), None);
        } else if now < gate.ask_at {
            let bell = gate.watch.as_ref().map(|(bell, _)| bell.clone());
            return Step::Sleep(limit.min(gate.ask_at), bell);
        }
    }
    if is_head {
        gate.ask_at = Moment::NEVER;
        // This try answers every message so far.
        if let Some((bell, _)) = &gate.watch {
            bell.notified().now_or_never();
        }
    }
    gate.waiters[place].asking = true;
    Step::Take(Turn::Ask {
        crowded: gate.waiters.len() > 1,
    })
}
