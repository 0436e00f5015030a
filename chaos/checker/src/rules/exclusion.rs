use super::{Judge, Rule};
use crate::{Hold, Mode};

pub(super) fn check(judge: &mut Judge, lock: &str, holds: &[Hold]) {
    let mut others: Vec<&Hold> = Vec::new();
    for hold in holds {
        others.retain(|other| other.end > hold.start);
        others.sort_by_key(|other| other.end);
        // The overlap lasts until enough of the others have left.
        let crowded = |&first: &usize| !fits(hold.mode, &others[first..]);
        if let Some(last) = (0..others.len()).take_while(crowded).last() {
            let rival = others[last];
            let end = rival.end.min(hold.end);
            let detail = format!(
                "{} ({:?}) held beside {} ({:?}) for {} µs",
                hold.client,
                hold.mode,
                rival.client,
                rival.mode,
                end.saturating_sub(hold.start)
            );
            judge.weigh(Rule::Exclusion, lock, (hold.start, end), detail);
        }
        others.push(hold);
    }
}

fn fits(mode: Mode, others: &[&Hold]) -> bool {
    match mode {
        Mode::Exclusive => others.is_empty(),
        Mode::Read => others.iter().all(|other| other.mode == Mode::Read),
        Mode::Permits { taken, total } => {
            let share = |other: &&Hold| match other.mode {
                Mode::Permits { taken, .. } => taken,
                _ => total,
            };
            taken + others.iter().map(share).sum::<u32>() <= total
        }
    }
}
