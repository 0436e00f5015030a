//! Acquires a quorum lock: a majority of independent servers must grant it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::Site;
use super::claim::{Claim, Outcome};
use super::clock::Moment;
use super::contend::DROPPED_GUARD_PATIENCE;
use super::core::Core;
use super::gate::Turn;
use super::hold::Hold;
use super::holding::{Holding, Tenure};
use super::leaving::Effort;
use super::majority::{self, Ballot};
use super::plan::{Plan, Subject, Target};
use super::quorum::Quorum;
use super::wait::Wait;
use crate::error::{Error, Result};

pub(super) fn arrange(given: impl Iterator<Item = Plan>) -> Result<Vec<Target>> {
    let single = |member| match member {
        Plan::One(target) if target.kind.traits().votes => Ok(target),
        Plan::Invalid(error) => Err(*error),
        _ => Err(Error::invalid(
            "the members of a quorum must be plain locks",
        )),
    };
    let targets = given.map(single).collect::<Result<Vec<_>>>()?;
    match targets.first() {
        None => Err(Error::invalid("a quorum needs at least one member")),
        Some(first) if targets.iter().any(|target| target.terms != first.terms) => {
            Err(Error::invalid(
                "the members of a quorum must have the same options; set them on the quorum",
            ))
        }
        Some(_) => {
            check_independent(targets.iter().map(|target| &*target.engine))?;
            Ok(targets)
        }
    }
}

/// Two names for one server show only once both are connected, so this runs after each round too.
pub(super) fn check_independent<'a>(members: impl Iterator<Item = &'a Core> + Clone) -> Result<()> {
    for (index, member) in members.clone().enumerate() {
        if let Some(twin) = members
            .clone()
            .take(index)
            .position(|other| other.shares_server(member))
        {
            return Err(Error::invalid(format!(
                "members {} and {} of the quorum are the same server; a quorum needs independent ones",
                twin + 1,
                index + 1
            )));
        }
    }
    Ok(())
}

pub(super) async fn acquire(targets: &[Target], wait: Wait, site: Site) -> Result<Option<Tenure>> {
    let member = |target: &Target| Subject {
        votes: true,
        ..target.subject()
    };
    let subjects: Vec<_> = targets.iter().map(member).collect();
    let first = &subjects[0];
    let mut seat = (wait != Wait::Once).then(|| first.core.gates.join(first, site).0);
    let mut retry = first.core.retry(wait.server_limit());
    let mut watched = None;
    let fresh_claims = || {
        subjects
            .iter()
            .map(|subject| Claim::new(subject, site))
            .collect()
    };
    // They outlast a round that fails, so that the next finds what a lost reply granted.
    let mut claims: Vec<_> = fresh_claims();
    loop {
        if let Some(seat) = &mut seat
            && let Turn::Busy = seat.turn(wait.limit()).await
        {
            return Ok(None);
        }
        let started = Moment::now();
        let round = match wait.bound(Round::run(&subjects, &mut claims)).await {
            Ok(round) => round,
            Err(_) if seat.is_some_and(|seat| seat.knows_busy()) => return Ok(None),
            Err(silence) => return Err(silence),
        };
        check_independent(subjects.iter().map(|subject| &*subject.core))?;
        if round.grants.live() >= majority::of(targets.len()) {
            if let Some(seat) = seat {
                seat.granted(None, 0, None);
            }
            let quorum = Quorum::start(subjects.clone(), round.grants.keep(), site);
            let engines = targets.iter().map(|target| target.engine.clone()).collect();
            return Ok(Some(Tenure::new(Holding::Quorum(engines, quorum))));
        }

        let (granted, round_trip) = (round.grants.live(), started.elapsed());
        _ = wait.bound(round.grants.give_back()).await;
        let answered = granted + round.refusals.len() >= majority::of(targets.len());
        match (round.refusals.first().filter(|_| answered), &seat) {
            (Some(_), None) => return Ok(None),
            (Some(&(refuser, expires_in)), Some(seat)) => {
                claims = fresh_claims();
                // Listening where we were granted would only bring back our own release.
                if !round
                    .refusals
                    .iter()
                    .any(|(index, _)| Some(*index) == watched)
                {
                    seat.unwatch();
                    watched = Some(refuser);
                }
                let refuser = &subjects[watched.unwrap_or(refuser)];
                seat.refused(expires_in, refuser, || {
                    refuser.kind.channel(&refuser.name, "")
                });
                retry.answered();
                if granted > 0 {
                    // The vote was split. A random pause lets one contender go first.
                    let pause = (round_trip * 4)
                        .min(Duration::from_millis(100))
                        .mul_f64(fastrand::f64());
                    (Moment::now() + pause).min(wait.limit()).reached().await;
                }
            }
            (None, seat) => {
                if seat.as_ref().is_some_and(|seat| seat.failed()) {
                    retry.persist();
                }
                retry
                    .after(majority::shortfall(targets.len(), round.errors.into_iter()))
                    .await?;
            }
        }
    }
}

/// One try at each of some members.
struct Round {
    grants: Grants,
    refusals: Vec<(usize, Option<Duration>)>,
    errors: Vec<Error>,
}

impl Round {
    async fn run(subjects: &[Subject], claims: &mut [Claim<'_>]) -> Self {
        // What this process is still giving back must not be taken for another holder.
        for Subject { core, name, .. } in subjects {
            if !core.lag.is_behind() {
                core.pending.cleared(name, DROPPED_GUARD_PATIENCE).await;
            }
        }
        let ballot = |outcome: &Result<Vote>| match outcome {
            Ok(Vote::For(_)) => Ballot::Yes,
            Ok(Vote::Against(_)) => Ballot::No,
            Err(_) => Ballot::Void,
        };
        let tries = subjects
            .iter()
            .zip(claims.iter_mut().map(ask).collect::<Vec<_>>())
            .collect();
        let outcomes = majority::gather(subjects.len(), tries, ballot).await;
        let mut round = Self {
            grants: Grants(subjects.iter().map(|_| None).collect()),
            refusals: Vec::new(),
            errors: Vec::new(),
        };
        for (index, outcome) in outcomes.into_iter().enumerate() {
            match outcome {
                Some(Ok(Vote::For(grant))) => round.grants.0[index] = Some(grant),
                Some(Ok(Vote::Against(expires_in))) => round.refusals.push((index, expires_in)),
                Some(Err(error)) => round.errors.push(error),
                None => {}
            }
        }
        round
    }
}

pub(super) enum Vote {
    For(Provisional),
    Against(Option<Duration>),
}

pub(super) async fn ask(claim: &mut Claim<'_>) -> Result<Vote> {
    Ok(match claim.ask(false).await? {
        Outcome::Granted(hold, _) => Vote::For(Provisional(Some(hold))),
        Outcome::Refused(expires_in) => Vote::Against(expires_in),
    })
}

/// One member's grant, which is given back, with no minimum hold, unless it is kept.
pub(super) struct Provisional(Option<Arc<Hold>>);

impl Provisional {
    pub fn keep(mut self) -> Option<Arc<Hold>> {
        self.0.take()
    }
}

impl Drop for Provisional {
    fn drop(&mut self) {
        if let Some(hold) = self.0.take() {
            hold.forgo_min_hold();
            drop(hold.leave());
        }
    }
}

/// By member.
struct Grants(Vec<Option<Provisional>>);

impl Grants {
    fn live(&self) -> usize {
        let holds = self.0.iter().flatten().filter_map(|grant| grant.0.as_ref());
        holds.filter(|hold| hold.deadline().is_ok()).count()
    }

    fn keep(self) -> Vec<Option<Arc<Hold>>> {
        self.0.into_iter().map(|grant| grant?.keep()).collect()
    }

    async fn give_back(self) {
        let releases = self.keep().into_iter().flatten().map(|hold| {
            hold.forgo_min_hold();
            hold.leave().settle(Effort::OneTry)
        });
        let releases = join_all(releases.collect::<Vec<_>>());
        _ = tokio::time::timeout(DROPPED_GUARD_PATIENCE, releases).await;
    }
}
