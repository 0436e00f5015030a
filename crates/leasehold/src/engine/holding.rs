//! What a guard holds: one hold, all of several, or a majority.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, select_all, try_join_all};

use super::clock::Moment;
use super::core::Engine;
use super::hold::{Amendment, Hold};
use super::leaving::{Effort, Leaving};
use super::plan::Subject;
use super::quorum::Quorum;
use super::terms::{Terms, lease_ms};
use super::wait::Wait;
use super::{Site, contend};
use crate::error::{Error, Loss, Result};

/// A view: cloning or dropping it changes nothing.
#[derive(Clone)]
pub(crate) enum Holding {
    One(Engine, Arc<Hold>),
    /// Never empty.
    All(Arc<Vec<Holding>>),
    /// The engines stay out of the quorum, which background work shares: the last handle must go
    /// on the caller's thread, to wait for the releases.
    Quorum(
        #[expect(dead_code, reason = "kept alive")] Arc<[Engine]>,
        Arc<Quorum>,
    ),
}

impl Holding {
    /// The deadline, or why there is none.
    pub fn deadline(&self) -> Result<Moment, Loss> {
        match self {
            Self::One(_, hold) => hold.deadline(),
            Self::Quorum(_, quorum) => quorum.deadline(),
            Self::All(members) => members.iter().try_fold(Moment::NEVER, |earliest, member| {
                Ok(earliest.min(member.deadline()?))
            }),
        }
    }

    pub async fn lost(&self) -> Loss {
        match self {
            Self::One(_, hold) => hold.lost().await,
            Self::Quorum(_, quorum) => Box::pin(quorum.lost()).await,
            Self::All(members) => select_all(members.iter().map(Self::lost_boxed)).await.0,
        }
    }

    fn lost_boxed(&self) -> BoxFuture<'_, Loss> {
        self.lost().boxed()
    }

    pub fn count(&self) -> u32 {
        match self {
            Self::One(_, hold) => hold.count(),
            Self::Quorum(_, quorum) => quorum.count(),
            Self::All(members) => members.iter().map(Self::count).min().unwrap_or(0),
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::One(_, hold) => hold.subject.short_name().to_owned(),
            Self::Quorum(_, quorum) => quorum.name().to_owned(),
            Self::All(members) => members
                .iter()
                .map(Self::name)
                .collect::<Vec<_>>()
                .join(", "),
        }
    }

    /// Of the first member, if there are several.
    pub fn owner(&self) -> String {
        match self {
            Self::One(_, hold) => hold.owner_text(),
            Self::Quorum(_, quorum) => quorum.owner().to_owned(),
            Self::All(members) => members.first().map(Self::owner).unwrap_or_default(),
        }
    }

    fn owners(&self) -> Vec<String> {
        match self {
            Self::One(_, hold) => vec![hold.owner_text()],
            Self::Quorum(_, quorum) => quorum.owners(),
            Self::All(members) => members.iter().flat_map(Self::owners).collect(),
        }
    }

    pub fn owners_of(&self, name: &str) -> Vec<String> {
        let named = self.members().iter().filter(|member| member.name() == name);
        named.flat_map(Self::owners).collect()
    }

    pub fn lease(&self) -> Duration {
        match self {
            Self::One(_, hold) => hold.subject.rules().lease(),
            Self::Quorum(_, quorum) => quorum.lease(),
            Self::All(members) => members.iter().map(Self::lease).min().unwrap_or_default(),
        }
    }

    pub fn token(&self) -> Option<u64> {
        match self.members() {
            [Self::One(_, hold)] => hold.token(),
            _ => None,
        }
    }

    pub fn token_of(&self, name: &str) -> Option<u64> {
        self.members().iter().find_map(|member| match member {
            Self::One(_, hold) if hold.subject.short_name() == name => hold.token(),
            _ => None,
        })
    }

    /// The members of an `All`, or else itself.
    pub(super) fn members(&self) -> &[Self] {
        match self {
            Self::All(members) => members,
            _ => std::slice::from_ref(self),
        }
    }

    pub async fn reenter(&self) -> Result<Tenure> {
        let tenure = self.enter()?;
        self.amend(Amendment::Recount).await?;
        Ok(tenure)
    }

    pub async fn extend(&self, duration: Duration) -> Result<()> {
        let ttl = lease_ms("an extension", duration)?.get();
        self.amend(Amendment::Extend(ttl)).await
    }

    pub(super) fn amend(&self, amendment: Amendment) -> BoxFuture<'_, Result<()>> {
        match self {
            Self::One(_, hold) => hold.amend(amendment).boxed(),
            Self::Quorum(_, quorum) => quorum.amend(amendment).boxed(),
            Self::All(members) => {
                let amended = members.iter().map(|member| member.amend(amendment));
                try_join_all(amended)
                    .map(|outcome| outcome.map(drop))
                    .boxed()
            }
        }
    }

    pub(super) fn forgo_min_hold(&self) {
        match self {
            Self::One(_, hold) => hold.forgo_min_hold(),
            Self::Quorum(_, quorum) => quorum.forgo_min_hold(),
            Self::All(members) => members.iter().for_each(Self::forgo_min_hold),
        }
    }

    fn enter(&self) -> Result<Tenure> {
        match self {
            Self::One(_, hold) => hold.enter()?,
            Self::Quorum(_, quorum) => quorum.enter()?,
            Self::All(members) => {
                return members
                    .iter()
                    .map(Self::enter)
                    .collect::<Result<_>>()
                    .map(Tenure::all);
            }
        }
        Ok(Tenure::new(self.clone()))
    }

    fn leave(&self) -> Leaving {
        match self {
            Self::One(_, hold) => hold.leave(),
            Self::Quorum(_, quorum) => quorum.leave(),
            Self::All(members) => Leaving::All(members.iter().rev().map(Self::leave).collect()),
        }
    }
}

/// One count of a [`Holding`]. Dropping it lets go of that count.
pub(crate) struct Tenure {
    holding: Holding,
    counted: bool,
}

impl Tenure {
    /// Takes over a count that was just granted or entered.
    pub(super) fn new(holding: Holding) -> Self {
        Self {
            holding,
            counted: true,
        }
    }

    pub(super) fn all(members: Vec<Self>) -> Self {
        let members = members.into_iter().map(|mut member| {
            member.counted = false;
            member.holding.clone()
        });
        Self::new(Holding::All(Arc::new(members.collect())))
    }

    pub fn holding(&self) -> &Holding {
        &self.holding
    }

    /// A tenure that sees the same holds, and lets go of nothing.
    pub fn view(&self) -> Self {
        Self {
            holding: self.holding.clone(),
            counted: false,
        }
    }

    pub async fn release(mut self) -> Result<()> {
        self.leave().settle(Effort::Retries).await
    }

    /// Gives the release one try, and fails only if the hold turns out to be lost.
    pub async fn release_or_leave_to_keeper(mut self) -> Result<(), Loss> {
        match self.leave().settle(Effort::OneTry).await {
            Err(Error::Lost { reason, .. }) => Err(reason),
            Err(error) => {
                tracing::warn!(%error, "the work is done, but its lock is not released yet");
                Ok(())
            }
            Ok(()) => Ok(()),
        }
    }

    /// Takes the weaker kind before it lets go, so that nobody gets in between.
    pub async fn downgrade(self, site: Site) -> Result<Self> {
        let weaker = match &self.holding {
            Holding::One(engine, hold) => hold
                .subject
                .kind
                .downgraded()
                .map(|kind| (engine, hold, kind)),
            _ => None,
        };
        let Some((engine, hold, kind)) = weaker else {
            return Err(Error::invalid(
                "only the write side of a read-write lock can be downgraded",
            ));
        };
        let terms = Terms {
            fenced: false,
            ..hold.terms_left()
        };
        let subject = Subject {
            kind,
            terms,
            ..hold.subject.clone()
        };
        let lower = contend::acquire_beneath(&subject, hold, Wait::Once, site).await;
        let lower = lower.map_err(|error| error.during("downgrade lock", subject.short_name()))?;
        let lower = Self::new(Holding::One(engine.clone(), lower));
        hold.forgo_min_hold();
        match self.release().await {
            // The release goes on in the background, and the new hold stands either way.
            Err(error) if !error.is_unreachable() => Err(error),
            _ => Ok(lower),
        }
    }

    fn leave(&mut self) -> Leaving {
        match std::mem::take(&mut self.counted) {
            true => self.holding.leave(),
            false => Leaving::Done(Ok(())),
        }
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        drop(self.leave());
    }
}
