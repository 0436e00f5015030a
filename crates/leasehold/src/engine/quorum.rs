//! A held quorum lock. Each member's keeper renews its own hold; the quorum lasts while a
//! majority of them do.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select_all;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::clock::Moment;
use super::hold::{Amendment, Hold};
use super::leaving::{Effort, Leaving};
use super::plan::{Subject, Target};
use super::{Site, lock, majority, observe};
use crate::error::{Loss, Result};

mod mend;

pub(crate) struct Quorum {
    subjects: Vec<Subject>,
    owner: String,
    site: Site,
    granted: Moment,
    state: Mutex<State>,
    members_changed: Notify,
    mender: AbortHandle,
}

struct State {
    /// By member.
    holds: Vec<Option<Arc<Hold>>>,
    count: u32,
    /// Final once set.
    loss: Option<Loss>,
}

impl State {
    fn live(&self) -> Vec<Arc<Hold>> {
        let holds = self.holds.iter().flatten();
        holds
            .filter(|hold| hold.deadline().is_ok())
            .cloned()
            .collect()
    }
}

impl Quorum {
    pub(super) fn start(
        subjects: Vec<Subject>,
        holds: Vec<Option<Arc<Hold>>>,
        site: Site,
    ) -> Arc<Self> {
        let first = subjects[0].clone();
        observe::hold_began(first.short_name());
        Arc::new_cyclic(|quorum| Self {
            owner: holds
                .iter()
                .flatten()
                .next()
                .map(|hold| hold.owner_text())
                .unwrap_or_default(),
            mender: first
                .core
                .background
                .spawn(mend::keep_whole(quorum.clone(), first.rules().period()))
                .abort_handle(),
            state: Mutex::new(State {
                holds,
                count: 1,
                loss: None,
            }),
            members_changed: Notify::new(),
            granted: Moment::now(),
            subjects,
            site,
        })
    }

    pub(super) fn name(&self) -> &str {
        self.subjects[0].short_name()
    }

    pub(super) fn owner(&self) -> &str {
        &self.owner
    }

    pub(super) fn owners(&self) -> Vec<String> {
        lock(&self.state)
            .holds
            .iter()
            .flatten()
            .map(|hold| hold.owner_text())
            .collect()
    }

    pub(super) fn lease(&self) -> Duration {
        self.subjects[0].rules().lease()
    }

    pub(super) fn count(&self) -> u32 {
        lock(&self.state).count
    }

    pub(super) fn is_of(&self, targets: &[Target]) -> bool {
        targets.len() == self.subjects.len() && targets.iter().all(|it| self.has_member(it))
    }

    pub(super) fn has_member(&self, target: &Target) -> bool {
        self.subjects.iter().any(|it| it.is_named_as(target))
    }

    /// The moment at which fewer than a majority would be left, or why that has happened.
    pub(super) fn deadline(&self) -> Result<Moment, Loss> {
        self.judge(&mut lock(&self.state))
    }

    fn judge(&self, state: &mut State) -> Result<Moment, Loss> {
        if let Some(loss) = state.loss {
            return Err(loss);
        }
        let (mut deadlines, mut loss) = (Vec::new(), Loss::Vanished);
        for hold in state.holds.iter().flatten() {
            match hold.deadline() {
                Ok(deadline) => deadlines.push(deadline),
                Err(Loss::Vanished) => {}
                Err(other) => loss = other,
            }
        }
        deadlines.sort_unstable();
        if let Some(deadline) = deadlines
            .iter()
            .nth_back(majority::of(self.subjects.len()) - 1)
        {
            return Ok(*deadline);
        }
        state.loss = Some(loss);
        // Renewing the minority would only stand in the next holder's way.
        state
            .holds
            .iter()
            .flatten()
            .for_each(|hold| hold.lose(loss));
        observe::lost(self.name(), self.site, loss);
        Err(loss)
    }

    fn live_state(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = lock(&self.state);
        self.judge(&mut state)
            .map_err(|loss| self.subjects[0].lost_error(loss))?;
        Ok(state)
    }

    pub(super) async fn lost(&self) -> Loss {
        loop {
            let changed = self.members_changed.notified();
            // Listed before judging, so that a member lost in between is not missed.
            let live = lock(&self.state).live();
            if let Err(loss) = self.deadline() {
                return loss;
            }
            let losses = live.iter().map(|hold| hold.lost().map(drop).boxed());
            select_all(losses.chain([changed.boxed()]).collect::<Vec<_>>()).await;
        }
    }

    pub(super) async fn amend(&self, amendment: Amendment) -> Result<()> {
        let live = self.live_state()?.live();
        let request = |hold: &Arc<Hold>| {
            let (hold, subject) = (hold.clone(), hold.subject.clone());
            let amended = async move {
                match amendment {
                    // This way a member that is not waited for still gets its count.
                    Amendment::Recount => Leaving::inner(hold, None).settle(Effort::Retries).await,
                    _ => hold.amend(amendment).await,
                }
            };
            (subject, amended)
        };
        let requests = live.iter().map(request);
        let outcome = majority::confirm(self.subjects.len(), requests.collect()).await;
        self.live_state().and(outcome)
    }

    pub(super) fn forgo_min_hold(&self) {
        lock(&self.state)
            .holds
            .iter()
            .flatten()
            .for_each(|hold| hold.forgo_min_hold());
    }

    pub(super) fn enter(&self) -> Result<()> {
        let mut state = self.live_state()?;
        state.count += 1;
        state
            .holds
            .iter()
            .flatten()
            .for_each(|hold| hold.add_count(1));
        Ok(())
    }

    pub(super) fn leave(&self) -> Leaving {
        let mut state = lock(&self.state);
        let verdict = self.judge(&mut state);
        state.count -= 1;
        let holds = state.holds.iter().flatten();
        let members = holds
            .map(|hold| (hold.subject.clone(), hold.leave()))
            .collect();
        if state.count == 0 {
            state.loss.get_or_insert(Loss::Released);
            self.mender.abort();
            observe::hold_ended(self.name(), self.granted.elapsed());
        }
        match verdict {
            Ok(_) => Leaving::Quorum {
                members,
                size: self.subjects.len(),
            },
            Err(loss) => {
                observe::released_by_non_holder(self.name(), loss);
                Leaving::Done(Err(self.subjects[0].lost_error(loss)))
            }
        }
    }
}
