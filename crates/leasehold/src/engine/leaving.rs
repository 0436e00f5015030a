//! What is left to do in Redis once a guard has let go. Dropping it does that in the background.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};

use super::hold::{Amendment, Hold};
use super::majority;
use super::observe;
use super::plan::Subject;
use super::release::Release;
use crate::error::{Error, Loss, Result};

/// How hard the caller tries before leaving the rest to the background.
#[derive(Clone, Copy)]
pub(super) enum Effort {
    OneTry,
    Retries,
}

pub(super) enum Leaving {
    Done(Result<()>),
    Inner(Recount),
    Last(Release),
    All(Vec<Leaving>),
    /// With one entry for each member that had a hold.
    Quorum {
        members: Vec<(Subject, Leaving)>,
        size: usize,
    },
}

impl Leaving {
    pub fn inner(hold: Arc<Hold>, loss: Option<Loss>) -> Self {
        match loss {
            Some(loss) => Self::too_late(&hold.subject, loss),
            None => Self::Inner(Recount(Some(hold))),
        }
    }

    pub fn last(mut release: Release, loss: Option<Loss>) -> Self {
        let Some(loss) = loss else {
            return Self::Last(release);
        };
        // The key may outlive our deadline, so the release is still sent.
        release.expect_nothing();
        Self::too_late(&release.subject, loss)
    }

    fn too_late(subject: &Subject, loss: Loss) -> Self {
        Self::Done(Err(not_held(subject, loss)))
    }

    pub async fn settle(self, effort: Effort) -> Result<()> {
        match self {
            Self::Done(outcome) => outcome,
            Self::Inner(recount) => recount.settle(effort).await,
            Self::Last(mut release) => {
                let retries = match effort {
                    Effort::OneTry => 0,
                    Effort::Retries => release.subject.core.settings().retries,
                };
                match release.send(retries).await {
                    Ok(true) => Ok(()),
                    Ok(false) => Err(not_held(&release.subject, Loss::Vanished)),
                    Err(error) => Err(error.during("release lock", release.subject.short_name())),
                }
            }
            Self::All(members) => {
                let members = members.into_iter().map(|member| member.boxed(effort));
                let outcomes = join_all(members).await;
                // A loss matters more than a release that goes on in the background.
                let errors = outcomes.into_iter().filter_map(Result::err);
                errors
                    .min_by_key(|error| !matches!(error, Error::Lost { .. }))
                    .map_or(Ok(()), Err)
            }
            Self::Quorum { members, size } => {
                let members = members
                    .into_iter()
                    .map(|(subject, member)| (subject, member.boxed(effort)));
                let outcome = majority::confirm(size, members.collect()).await;
                if let Err(Error::Lost { name, reason }) = &outcome {
                    observe::released_by_non_holder(name, *reason);
                }
                outcome
            }
        }
    }

    fn boxed(self, effort: Effort) -> BoxFuture<'static, Result<()>> {
        self.settle(effort).boxed()
    }
}

fn not_held(subject: &Subject, loss: Loss) -> Error {
    if !subject.votes {
        observe::released_by_non_holder(subject.short_name(), loss);
    }
    subject.lost_error(loss)
}

/// A hold count that has fallen, and is still to be written.
pub(super) struct Recount(Option<Arc<Hold>>);

impl Recount {
    async fn settle(mut self, effort: Effort) -> Result<()> {
        let Some(hold) = &self.0 else { return Ok(()) };
        let outcome = match effort {
            Effort::OneTry => hold.amend_once(Amendment::Recount).await,
            Effort::Retries => hold.amend(Amendment::Recount).await,
        };
        if !outcome.as_ref().is_err_and(Error::is_unreachable) {
            self.0 = None;
        }
        match outcome {
            // The last guard went meanwhile, and its release covers this one.
            Err(Error::Lost {
                reason: Loss::Released,
                ..
            }) => Ok(()),
            outcome => outcome,
        }
    }
}

impl Drop for Recount {
    fn drop(&mut self) {
        if let Some(hold) = self.0.take() {
            let background = hold.subject.core.background.clone();
            background.spawn(async move { hold.amend(Amendment::Recount).await });
        }
    }
}
