//! Acquires one lock on one server: queue locally, ask, sleep, ask again.

use std::sync::Arc;
use std::time::Duration;

use super::claim::{Claim, Outcome};
use super::clock::Moment;
use super::gate::Turn;
use super::hold::Hold;
use super::plan::Subject;
use super::wait::Wait;
use super::{Site, observe};
use crate::error::{Loss, Result};

/// How long a try gives a guard that was just dropped to get out of its way.
pub(super) const DROPPED_GUARD_PATIENCE: Duration = Duration::from_millis(250);
/// A wait behind a local guard is logged after this long, since it may be a deadlock.
const LONG_WAIT: Duration = Duration::from_secs(5);

/// `None` if the lock is still busy at the limit.
pub(super) async fn acquire(
    subject: &Subject,
    wait: Wait,
    site: Site,
) -> Result<Option<Arc<Hold>>> {
    if wait == Wait::Once {
        // A try passes the local queue by: only the server knows whether the lock is free.
        subject
            .core
            .pending
            .cleared(&subject.name, DROPPED_GUARD_PATIENCE)
            .await;
        return ask_once(subject, Claim::new(subject, site), wait).await;
    }

    let (core, started) = (&subject.core, Moment::now());
    let (mut seat, spare_ticket) = core.gates.join(subject, site);
    let mut claim = Claim::new(subject, site).waiting(spare_ticket);
    let mut retry = core.retry(wait.limit());
    let mut look_for_local_holder_at = started + LONG_WAIT;
    loop {
        let crowded = match seat.turn(wait.limit()).await {
            Turn::Ask { crowded } => crowded,
            Turn::Busy => return Ok(None),
            Turn::Handed(hold) if hold.deadline().is_ok() => return Ok(Some(hold)),
            Turn::Handed(lapsed) => {
                drop(lapsed.leave());
                (seat, _) = core.gates.join(subject, site);
                continue;
            }
        };
        match wait.bound(claim.ask(crowded)).await {
            Ok(Ok(Outcome::Granted(hold, room))) => {
                seat.granted(Some(&hold), room, claim.spare_ticket());
                return Ok(Some(hold));
            }
            Ok(Ok(Outcome::Refused(expires_in))) => {
                seat.refused(expires_in, subject, || claim.channel());
                retry.answered();
                if Moment::now() >= look_for_local_holder_at {
                    look_for_local_holder_at = Moment::NEVER;
                    if let Some(holder) = core.schedule.find(&subject.name) {
                        observe::long_wait(subject.short_name(), site, holder.site);
                    }
                }
            }
            Ok(Err(error)) if !error.is_unreachable() || claim.is_hopeless() => return Err(error),
            Ok(Err(error)) => {
                if seat.failed() {
                    retry.persist();
                }
                retry.after(error).await?;
            }
            Err(_) if seat.knows_busy() => return Ok(None),
            Err(silence) => return Err(silence),
        }
    }
}

/// Acquires by leave of `outer`, a hold on the same name, so there is nobody to wait for.
pub(super) async fn acquire_beneath(
    subject: &Subject,
    outer: &Arc<Hold>,
    wait: Wait,
    site: Site,
) -> Result<Arc<Hold>> {
    outer.deadline().map_err(|loss| outer.lost_error(loss))?;
    let claim = Claim::new(subject, site).beneath(outer);
    ask_once(subject, claim, wait).await?.ok_or_else(|| {
        outer.lose(Loss::Vanished);
        outer.lost_error(Loss::Vanished)
    })
}

async fn ask_once(
    subject: &Subject,
    mut claim: Claim<'_>,
    wait: Wait,
) -> Result<Option<Arc<Hold>>> {
    let mut retry = subject.core.retry(wait.server_limit());
    loop {
        match wait.bound(claim.ask(false)).await? {
            Ok(Outcome::Granted(hold, _)) => return Ok(Some(hold)),
            Ok(Outcome::Refused(_)) => return Ok(None),
            Err(error) => retry.after(error).await?,
        }
    }
}
