//! Takes several locks, all or none. One order for everybody rules out deadlock.

use std::time::Duration;

use futures_util::future::join_all;

use super::Site;
use super::clock::Moment;
use super::hold::Amendment;
use super::holding::Tenure;
use super::plan::{Plan, Target};
use super::wait::{POLL, Wait};
use crate::error::{Error, Result};

/// A member that waited longer than this for the others has its time limits started anew.
const NEGLIGIBLE: Duration = Duration::from_millis(5);
/// How often a member may lapse while a later one is awaited.
const MOST_LAPSES: usize = 100;

/// Flattens and sorts the members, and drops those given twice.
pub(super) fn arrange(given: impl Iterator<Item = Plan>) -> Result<Plan> {
    let mut members = Vec::new();
    for member in given {
        match member {
            Plan::All(inner) => members.extend(inner),
            Plan::Invalid(error) => return Err(*error),
            single => members.push(single),
        }
    }
    members.sort_by_cached_key(|member| member.first().map(rank));

    let mut distinct: Vec<Plan> = Vec::new();
    for member in members {
        match (distinct.last(), &member) {
            (Some(Plan::One(last)), Plan::One(next)) if is_same_key(last, next) => {
                if (last.kind, last.terms) != (next.kind, next.terms) {
                    return Err(Error::invalid(format!(
                        "lock {:?} is in the set twice, with different kinds or options",
                        next.short_name()
                    )));
                }
            }
            _ => distinct.push(member),
        }
    }
    if distinct.is_empty() {
        return Err(Error::invalid("a set of locks needs at least one member"));
    }
    Ok(Plan::All(distinct))
}

/// By name, and then so that members on one server are neighbours.
fn rank(target: &Target) -> impl Ord + use<> {
    let settings = target.engine.settings();
    let identity = target.engine.transport().identity();
    (
        target.name.clone(),
        identity,
        format!("{:?}", settings.servers),
        settings.database,
    )
}

fn is_same_key(one: &Target, other: &Target) -> bool {
    one.name == other.name
        && one.engine.settings().database == other.engine.settings().database
        && one.engine.shares_server(&other.engine)
}

pub(super) async fn acquire(members: &[Plan], wait: Wait, site: Site) -> Result<Option<Tenure>> {
    let mut lapses = 0;
    while lapses < MOST_LAPSES {
        let mut taken = Taken::default();
        if taken.take(members, wait, site).await? {
            if wait.bound(taken.refresh()).await?? {
                return Ok(Some(Tenure::all(taken.keep())));
            }
            lapses += 1;
        } else if wait == Wait::Once {
            taken.give_back(wait).await;
            return Ok(None);
        }
        taken.give_back(wait).await;
        if wait.server_limit() <= Moment::now() {
            return Ok(None);
        }
    }
    Err(Error::unreachable(
        "members of the set kept expiring before the rest were taken; give them a longer lease",
    ))
}

/// The members so far. If they never reach the caller, no minimum hold applies to them.
#[derive(Default)]
struct Taken(Vec<Member>);

struct Member {
    tenure: Tenure,
    /// When it was granted; `None` if it was re-entered, and so belongs to an enclosing hold.
    granted: Option<Moment>,
    timed: bool,
}

impl Taken {
    /// False if a member stayed busy.
    async fn take(&mut self, members: &[Plan], wait: Wait, site: Site) -> Result<bool> {
        let mut last_name = None;
        for member in members {
            let name = member.first().map(|target| &target.name);
            // Processes may call two servers by different addresses, and so order one name on both
            // differently. Giving up after a random while breaks that deadlock.
            let wait = match wait {
                Wait::Until(limit) if name == last_name => {
                    Wait::Until(limit.min(Moment::now() + POLL.mul_f64(0.5 + fastrand::f64())))
                }
                wait => wait,
            };
            let Some(tenure) = member.acquire_member(wait, site).await? else {
                return Ok(false);
            };
            self.add(member, tenure);
            last_name = name;
        }
        Ok(true)
    }

    fn add(&mut self, plan: &Plan, tenure: Tenure) {
        let terms = plan.first().map(|target| target.terms);
        self.0.push(Member {
            granted: (tenure.holding().count() == 1).then(Moment::now),
            timed: terms.is_some_and(|terms| terms.limit().is_some() || terms.min_hold.is_some()),
            tenure,
        });
    }

    /// Gives the caller whole leases. False if a member has been lost.
    async fn refresh(&self) -> Result<bool> {
        let worn = |member: &&Member| {
            member.timed
                && member
                    .granted
                    .is_some_and(|granted| granted.elapsed() > NEGLIGIBLE)
        };
        let worn = self.0.iter().filter(worn);
        let restarts = worn.map(|member| member.tenure.holding().amend(Amendment::Restart));
        for outcome in join_all(restarts.collect::<Vec<_>>()).await {
            match outcome {
                Err(Error::Lost { .. }) => return Ok(false),
                outcome => outcome?,
            }
        }
        Ok(self
            .0
            .iter()
            .all(|member| member.tenure.holding().deadline().is_ok()))
    }

    fn keep(mut self) -> Vec<Tenure> {
        self.0.drain(..).map(|member| member.tenure).collect()
    }

    async fn give_back(self, wait: Wait) {
        self.forgo_min_holds();
        let releases = self
            .keep()
            .into_iter()
            .map(Tenure::release_or_leave_to_keeper);
        _ = wait.bound(join_all(releases)).await;
    }

    fn forgo_min_holds(&self) {
        for member in self.0.iter().filter(|member| member.granted.is_some()) {
            member.tenure.holding().forgo_min_hold();
        }
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        self.forgo_min_holds();
    }
}
