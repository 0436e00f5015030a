//! Fencing tokens from one counter.

use std::sync::Mutex;

use futures_util::future::join_all;

use crate::world::{Kind, USUAL, World, take};
use crate::{Suite, cases};

pub fn register(suite: &mut Suite) {
    cases!(
        suite,
        USUAL,
        tokens_rise_when_java_and_rust_alternate,
        tokens_rise_across_local_hand_offs
    );
}

async fn tokens_rise_when_java_and_rust_alternate(world: &World) {
    let (java, rust) = (world.java("fenced").await, world.rust(Kind::Fenced));
    let mut tokens: Vec<u64> = Vec::new();
    for _ in 0..20 {
        // Java's re-entry takes a token too.
        for _ in 0..2 {
            tokens.push(java.get("lockAndGetToken").await);
        }
        assert_eq!(rust.status().await.unwrap().token(), tokens.last().copied());
        java.run("unlock").await;
        java.run("unlock").await;

        let guard = take(&rust).await;
        tokens.push(guard.token().unwrap());
        assert!(java.get::<u64>("getToken").await >= guard.token().unwrap());
        assert!(!java.ask("tryLock").await);
        guard.release().await.unwrap();
    }
    assert_eq!(tokens[..2], [1, 2]);
    assert!(tokens.is_sorted_by(|a, b| a < b), "{tokens:?}");
}

async fn tokens_rise_across_local_hand_offs(world: &World) {
    let (java, rust) = (world.java("fenced").await, world.rust(Kind::Fenced));
    let tokens = Mutex::new(Vec::<u64>::new());
    let rust_task = async || {
        for _ in 0..100 {
            let guard = rust.acquire().await.unwrap();
            tokens.lock().unwrap().push(guard.token().unwrap());
            tokio::task::yield_now().await;
            guard.release().await.unwrap();
        }
    };
    let java_thread = async {
        for _ in 0..30 {
            let token = java.get("lockAndGetToken").await;
            tokens.lock().unwrap().push(token);
            java.run("unlock").await;
        }
    };
    tokio::join!(join_all((0..8).map(|_| rust_task())), java_thread);
    let tokens = tokens.into_inner().unwrap();
    assert_eq!(tokens.len(), 830);
    assert!(tokens.is_sorted_by(|a, b| a < b), "{tokens:?}");
}
