//! Waiting for the lock, and saying for whom.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use futures_util::future::select_ok;
use leasehold::{Client, Guard, Holder};

use super::Args;
use crate::exit::Failure;
use crate::terminal;

/// A wait shorter than this is not worth a word.
const NOTICEABLE: Duration = Duration::from_millis(250);
/// The holder's name is a courtesy, which must not hold up the exit.
const ASKING_LIMIT: Duration = Duration::from_secs(1);
const HOLDERS_SHOWN: usize = 3;

/// Takes all of `names`. `None` if they are still busy when the wait, begun at `began`, is up.
pub async fn acquire(
    args: &Args,
    clients: &[Client],
    names: &[&str],
    began: Instant,
) -> Result<Option<Guard>, Failure> {
    let lock = args.lock(clients, names);
    let acquire = async {
        match args
            .wait_limit()
            .map(|limit| limit.saturating_sub(began.elapsed()))
        {
            None => lock.acquire().await.map(Some),
            Some(Duration::ZERO) => lock.try_acquire().await,
            Some(left) => lock.try_acquire_for(left).await,
        }
    };
    // Under cron, any output becomes a mail.
    if !args.verbose && !io::stderr().is_terminal() {
        return Ok(acquire.await?);
    }
    let announce = async {
        tokio::time::sleep(NOTICEABLE).await;
        if let Some(held) = who_holds(args, clients, names).await {
            terminal::say(format_args!("waiting: {held}"));
        }
        std::future::pending().await
    };
    let guard = tokio::select! {
        biased;
        guard = acquire => guard?,
        never = announce => never,
    };
    if guard.is_none() {
        let held = tokio::time::timeout(ASKING_LIMIT, who_holds(args, clients, names)).await;
        let held = held
            .ok()
            .flatten()
            .unwrap_or_else(|| format!("{:?}", lock.name()));
        terminal::say(format_args!("busy after {:.1?}: {held}", began.elapsed()));
    }
    Ok(guard)
}

async fn who_holds(args: &Args, clients: &[Client], names: &[&str]) -> Option<String> {
    let mut held = Vec::new();
    for name in names {
        let ask = |client| {
            Box::pin(async move {
                let status = args.member(client, name).status().await.map_err(drop)?;
                Some(status)
                    .filter(|status| !status.holders().is_empty())
                    .ok_or(())
            })
        };
        if let Ok((status, _)) = select_ok(clients.iter().map(ask)).await {
            held.push(format!("{name:?} is held by {}", list(status.holders())));
        }
    }
    (!held.is_empty()).then(|| held.join("; "))
}

fn list(holders: &[Holder]) -> String {
    let mut shown: Vec<_> = holders.iter().take(HOLDERS_SHOWN).map(describe).collect();
    if holders.len() > HOLDERS_SHOWN {
        shown.push(format!("{} more", holders.len() - HOLDERS_SHOWN));
    }
    shown.join(", ")
}

fn describe(holder: &Holder) -> String {
    match holder.age() {
        Some(age) => {
            let age = humantime::format_duration(Duration::from_secs(age.as_secs()));
            format!("{} (for {age})", holder.owner())
        }
        None => holder.owner().into(),
    }
}
