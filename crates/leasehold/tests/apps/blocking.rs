//! `leasehold::blocking`.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::{panic, thread};

use leasehold::blocking::{Client, Interrupt, Lock};
use leasehold::{Error, Loss, Rate};
use leasehold_testkit::{PATIENCE, Port, Server, eventually_blocking, unique_name};

use crate::logs::warnings_about;
use crate::support::{MINUTE, SERVER, ms};

fn client() -> Client {
    Client::connect(SERVER.url()).unwrap()
}

fn is_busy_for_other_threads(lock: &Lock) -> bool {
    let attempt = || lock.try_run(|_| ()).unwrap().is_none();
    thread::scope(|scope| scope.spawn(attempt).join().unwrap())
}

#[test]
fn threads_of_several_clients_exclude_each_other() {
    let (name, counter) = (unique_name("threads"), AtomicU32::new(0));
    let add_one = |_: &_| {
        let seen = counter.load(SeqCst);
        thread::sleep(ms(1));
        counter.store(seen + 1, SeqCst);
    };
    thread::scope(|scope| {
        for client in [client(), client()].iter().cycle().take(8) {
            let lock = client.lock(&name);
            scope.spawn(move || (0..20).for_each(|_| lock.run(add_one).unwrap()));
        }
    });
    assert_eq!(counter.into_inner(), 160);
}

#[test]
fn a_thread_reenters_and_others_wait_for_its_last_guard() {
    let (client, name) = (client(), unique_name("reenter"));
    for lock in [
        client.lock(&name),
        client.fair_lock(&name),
        client.rw_lock(&name).write(),
        Lock::all([client.lock(&name), client.lock(unique_name("member"))]),
    ] {
        let outer = lock.acquire().unwrap();
        let inner = lock.try_acquire().unwrap().expect("re-entered");
        assert_eq!((inner.hold_count(), inner.owner()), (2, outer.owner()));
        let first_owner = outer.owner();
        outer.release().unwrap();
        assert!(is_busy_for_other_threads(&lock));
        assert_eq!(lock.try_run(|guard| guard.hold_count()).unwrap(), Some(2));
        inner.release().unwrap();
        assert!(!SERVER.exists(&name));
        assert_ne!(lock.run(|guard| guard.owner()).unwrap(), first_owner);
    }
}

#[test]
fn a_semaphore_does_not_reenter() {
    let slots = client().semaphore(unique_name("slots"), 2);
    let _both = [slots.acquire().unwrap(), slots.acquire().unwrap()];
    assert!(slots.try_acquire_for(ms(20)).unwrap().is_none());
}

#[test]
fn a_writer_downgrades_and_cannot_upgrade() {
    let sides = client().rw_lock(unique_name("sides"));
    let _reader = sides.write().acquire().unwrap().downgrade().unwrap();
    assert!(!is_busy_for_other_threads(&sides.read()));
    assert!(is_busy_for_other_threads(&sides.write()));
    assert!(matches!(
        sides.write().acquire(),
        Err(Error::Invalid { .. })
    ));
}

#[test]
fn a_quorum_is_held_on_its_servers() {
    // The recorder must be there before the first lock of the process.
    LazyLock::force(&SERVER);
    let servers = [Server::start(), Server::start(), Server::start()];
    let member = |server: &Server| Client::connect(server.url()).unwrap().lock("vote");
    let lock = Lock::quorum(servers.iter().map(member));
    let guard = lock.acquire().unwrap();
    assert!(
        servers
            .iter()
            .filter(|server| server.exists("vote"))
            .count()
            >= 2
    );
    assert_eq!(lock.try_run(|guard| guard.hold_count()).unwrap(), Some(2));
    guard.release().unwrap();
}

#[test]
fn an_interrupt_ends_the_wait_and_leaves_the_queue() {
    let (name, interrupt) = (unique_name("interrupt"), Interrupt::new());
    let (holder, lock) = (client().fair_lock(&name), client().fair_lock(&name));
    let guard = holder.acquire().unwrap();
    let queued = || holder.status().unwrap().queue().len();
    thread::scope(|scope| {
        let waiter = scope.spawn(|| lock.acquire_interruptibly(&interrupt).unwrap().is_none());
        eventually_blocking("the waiter to queue", || queued() == 1);
        interrupt.trigger();
        assert!(waiter.join().unwrap());
    });
    eventually_blocking("the waiter to leave", || queued() == 0);
    guard.release().unwrap();
    assert!(lock.acquire_interruptibly(&interrupt).unwrap().is_none());
    assert!(
        lock.acquire_interruptibly(&Interrupt::new())
            .unwrap()
            .is_some()
    );
}

#[test]
fn a_loss_is_told_and_logged_with_the_callers_line() {
    let name = unique_name("blocking-loss");
    let lock = client().lock(&name).watchdog(ms(1500));
    let outcome = lock.run(|guard| {
        assert_eq!(guard.lost_within(ms(1)).unwrap(), None);
        assert!(!lock.force_unlock().unwrap().is_empty());
        assert_eq!(guard.lost_within(PATIENCE).unwrap(), Some(Loss::Vanished));
    });
    assert!(matches!(outcome, Err(Error::FinishedButLost { .. })));
    let is_ours = |line: &String| line.contains("lock lost") && line.contains(file!());
    eventually_blocking("the log", || warnings_about(&name).iter().any(is_ours));
}

#[test]
fn a_panic_releases_and_leaves_nothing_to_reenter() {
    let name = unique_name("panic");
    let lock = client().lock(&name).lease(MINUTE);
    let run = panic::AssertUnwindSafe(|| lock.run(|_| panic!("on purpose")));
    assert!(panic::catch_unwind(run).is_err());
    eventually_blocking("the release", || !SERVER.exists(&name));
    assert_eq!(lock.acquire().unwrap().hold_count(), 1);
}

#[test]
fn the_limiter_the_latch_and_the_plain_semaphore_wait_on_threads() {
    let client = client();
    let limiter = client.rate_limiter(unique_name("limiter"));
    let limiter = limiter.default_rate(Rate::new(2, MINUTE));
    limiter.acquire(2).unwrap();
    assert!(!limiter.try_acquire(1).unwrap().is_granted());

    let latch = client.latch(unique_name("latch"));
    let permits = client.plain_semaphore(unique_name("permits"));
    assert!(latch.try_set_count(1).unwrap() && !latch.wait_for(ms(10)).unwrap());
    thread::scope(|scope| {
        scope.spawn(|| {
            permits.acquire(2).unwrap();
            latch.count_down().unwrap()
        });
        permits.release(3).unwrap();
        assert!(latch.wait_for(PATIENCE).unwrap());
    });
    assert_eq!(permits.available().unwrap(), 1);
}

#[test]
fn no_server_is_unreachable() {
    let port = Port::reserve();
    let outcome = Client::connect(port.url());
    assert!(matches!(outcome, Err(Error::Unreachable { .. })));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn async_code_is_refused_and_its_blocking_threads_are_served() {
    let lock = Client::from(crate::support::client()).lock(unique_name("runtime"));
    let attempt = move || lock.run(|_| ()).map_err(|error| error.to_string());
    assert!(attempt().unwrap_err().contains("spawn_blocking"));
    assert!(tokio::task::coop::has_budget_remaining());
    let in_task = attempt.clone();
    let task = tokio::spawn(async move { (in_task(), tokio::task::block_in_place(&in_task)) });
    assert!(matches!(task.await.unwrap(), (Err(_), Ok(()))));
    assert_eq!(tokio::task::spawn_blocking(attempt).await.unwrap(), Ok(()));
}

#[test]
fn a_name_is_inspected_and_forced_whatever_its_kind() {
    let (client, name) = (client(), unique_name("force"));
    let guard = client.semaphore(&name, 2).acquire().unwrap();
    let status = client.status(&name).unwrap();
    assert_eq!(guard.owners_of(&name), [status.holders()[0].owner()]);
    assert!(client.force_unlock_owner(&name, "x").unwrap().is_empty());
    let evicted = client.force_unlock(&name).unwrap();
    assert_eq!(evicted[0].owner(), guard.owner());
    assert!(matches!(guard.release(), Err(Error::Lost { .. })));
}
