//! The background task that keeps a held quorum at full strength.

use std::sync::Weak;
use std::time::Duration;

use futures_util::future::join_all;

use super::Quorum;
use crate::engine::claim::Claim;
use crate::engine::hold::Amendment;
use crate::engine::observe;
use crate::engine::plan::Subject;
use crate::engine::vote::{self, Vote};
use crate::error::{Error, Result};

impl Quorum {
    /// Fills the gaps in the quorum, or restarting its servers one by one would end it.
    async fn retake(&self, patience: Duration) -> Result<(), Error> {
        let missing: Vec<_> = {
            let state = self.live_state()?;
            let Some(terms) = state.live().first().map(|hold| hold.terms_left()) else {
                return Ok(());
            };
            let is_missing = |index: &usize| {
                state.holds[*index]
                    .as_ref()
                    .is_none_or(|hold| hold.deadline().is_err())
            };
            let subject = |index: usize| {
                (
                    index,
                    Subject {
                        terms,
                        ..self.subjects[index].clone()
                    },
                )
            };
            (0..self.subjects.len())
                .filter(is_missing)
                .map(subject)
                .collect()
        };
        let mut claims: Vec<_> = missing
            .iter()
            .map(|(_, subject)| Claim::new(subject, self.site))
            .collect();
        let tries = claims
            .iter_mut()
            .map(|claim| tokio::time::timeout(patience, vote::ask(claim)));
        let votes = join_all(tries.collect::<Vec<_>>()).await;
        let grants = missing
            .iter()
            .zip(votes)
            .filter_map(|((index, _), vote)| match vote {
                Ok(Ok(Vote::For(grant))) => Some((*index, grant)),
                _ => None,
            });
        let grants: Vec<_> = grants.collect();
        if grants.is_empty() {
            return Ok(());
        }
        // Only an old majority that is still there now proves that nobody held the lock between.
        vote::check_independent(self.subjects.iter().map(|subject| &*subject.core))?;
        self.amend(Amendment::Renew).await?;

        let mut state = self.live_state()?;
        for (index, hold) in grants
            .into_iter()
            .filter_map(|(index, grant)| Some((index, grant.keep()?)))
        {
            hold.add_count(state.count - 1);
            if let Some(lapsed) = state.holds[index].replace(hold) {
                (0..state.count).for_each(|_| drop(lapsed.leave()));
            }
        }
        self.members_changed.notify_waiters();
        Ok(())
    }
}

pub(super) async fn keep_whole(quorum: Weak<Quorum>, period: Duration) {
    let mut reported_long = false;
    loop {
        tokio::time::sleep(period / 2).await;
        // It may still be under construction. Its last release ends this task.
        let Some(quorum) = quorum.upgrade() else {
            continue;
        };
        if let Err(Error::Lost { .. }) = quorum.retake(period / 2).await {
            return;
        }
        let age = quorum.granted.elapsed();
        if !reported_long && age >= quorum.subjects[0].core.settings().long_hold {
            reported_long = true;
            observe::long_hold(quorum.name(), quorum.site, age);
        }
    }
}
