//! Seeded random calls, each checked against a model in memory.

use std::collections::VecDeque;

use fastrand::Rng;
use leasehold::Rate;

use super::rate_limiter::age_grants;
use super::*;

on!(ONE_SERVER => the_semaphore_is_a_count, the_latch_is_a_count, the_limiter_is_a_sliding_window);

const STEPS: usize = 400;

async fn the_semaphore_is_a_count(case: Case) {
    let semaphore = client(&case).await.plain_semaphore(&case.name);
    let (mut random, mut model) = (Rng::with_seed(1), None::<i64>);
    for step in 0..STEPS {
        let (permits, free) = (random.u32(1..5), model.unwrap_or(0));
        let count = i64::from(permits);
        match random.u8(..9) {
            0 => {
                assert_eq!(
                    semaphore.try_set_permits(permits).await.unwrap(),
                    model.is_none()
                );
                model = model.or(Some(count));
            }
            1 => assert_eq!(semaphore.delete().await.unwrap(), model.take().is_some()),
            2 => {
                assert_eq!(i64::from(semaphore.drain().await.unwrap()), free.max(0));
                model = model.map(|free| free.min(0));
            }
            3 => {
                assert_eq!(
                    semaphore.release_if_exists(permits).await.unwrap(),
                    model.is_some()
                );
                model = model.map(|free| free + count);
            }
            4 => {
                semaphore.add_permits(-(permits as i32)).await.unwrap();
                model = Some(free - count);
            }
            5 | 6 => {
                semaphore.release(permits).await.unwrap();
                model = Some(free + count);
            }
            _ => {
                assert_eq!(semaphore.try_acquire(permits).await.unwrap(), free >= count);
                model = model.map(|free| if free >= count { free - count } else { free });
            }
        }
        assert_eq!(
            case.server().cmd::<Option<i64>>(&["GET", &case.name]),
            model,
            "step {step}"
        );
    }
}

async fn the_latch_is_a_count(case: Case) {
    let latch = client(&case).await.latch(&case.name);
    let (mut random, mut model) = (Rng::with_seed(2), 0u64);
    for step in 0..STEPS {
        match random.u8(..8) {
            0 => assert_eq!(
                latch.delete().await.unwrap(),
                std::mem::take(&mut model) > 0
            ),
            1..=3 => {
                let count = random.u32(1..5);
                assert_eq!(latch.try_set_count(count).await.unwrap(), model == 0);
                model = if model == 0 { count.into() } else { model };
            }
            _ => {
                model = model.saturating_sub(1);
                assert_eq!(latch.count_down().await.unwrap(), model);
            }
        }
        assert_eq!(
            latch.wait_for(ms(0)).await.unwrap(),
            model == 0,
            "step {step}"
        );
    }
}

/// Time passes in whole hours, by moving the grants back.
async fn the_limiter_is_a_sliding_window(case: Case) {
    let limiter = client(&case).await.rate_limiter(&case.name);
    let of = |permits| Rate::new(permits, secs(3 * 3600));
    let (mut random, mut rate, mut hour) = (Rng::with_seed(3), 8, 0u64);
    limiter.set_rate(of(rate)).await.unwrap();
    // The hour at which each permit in use was granted, oldest first.
    let mut used = VecDeque::<u64>::new();
    for step in 0..STEPS {
        let permits = random.u32(1..=3);
        match random.u8(..20) {
            0 => {
                limiter.set_rate(of(rate)).await.unwrap();
                used.clear();
            }
            1 | 2 => {
                rate = random.u32(3..12);
                assert!(limiter.update_rate(of(rate)).await.unwrap());
            }
            3 | 4 => {
                limiter.release(permits).await.unwrap();
                used.drain(..used.len().min(permits as usize));
            }
            5..=9 => {
                age_grants(&case, secs(3600));
                hour += 1;
                used.retain(|granted| granted + 3 > hour);
            }
            _ => {
                let excess = (used.len() + permits as usize).saturating_sub(rate as usize);
                let expected = excess.checked_sub(1).map(|last| used[last] + 3 - hour);
                let delay = limiter.try_acquire(permits).await.unwrap().retry_after();
                assert_eq!(
                    delay.map(|d| (d.as_secs() + 1800) / 3600),
                    expected,
                    "step {step}"
                );
                if expected.is_none() {
                    used.extend((0..permits).map(|_| hour));
                }
            }
        }
        let available = rate.saturating_sub(used.len() as u32);
        assert_eq!(limiter.available().await.unwrap(), available, "step {step}");
    }
}
