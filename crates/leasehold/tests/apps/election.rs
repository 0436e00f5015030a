//! `patterns::Election`.

use leasehold::Client;
use leasehold::patterns::{Election, Watch};
use leasehold_testkit::{soon, unique_name};

use crate::support::{client, config, ms, proxied};

fn candidate(label: &str, name: &str) -> Election {
    Election::new(&Client::connect_lazy(config().label(label)).unwrap(), name)
}

async fn next_leader(watch: &mut Watch) -> (String, u64) {
    loop {
        if let Some(leader) = soon("a change", watch.changed()).await.unwrap() {
            return (leader.label().into(), leader.token());
        }
    }
}

#[tokio::test]
async fn watchers_see_each_term_with_its_token() {
    let name = unique_name("election");
    let (north, south) = (candidate("north", &name), candidate("south", &name));
    let mut watch = Election::new(&client(), &name).watch();
    assert_eq!(watch.changed().await.unwrap(), None);

    let first = north.campaign().await.unwrap();
    let first_token = first.token();
    assert_eq!(next_leader(&mut watch).await, ("north".into(), first_token));
    let rival = tokio::spawn(async move { south.campaign().await });
    assert!(
        tokio::time::timeout(ms(400), watch.changed())
            .await
            .is_err()
    );
    assert!(first.is_leading() && !rival.is_finished());

    first.resign().await.unwrap();
    let second = soon("the succession", rival).await.unwrap().unwrap();
    assert!(second.token() > first_token);
    assert_eq!(
        next_leader(&mut watch).await,
        ("south".into(), second.token())
    );
    drop(second);
    assert_eq!(soon("the vacancy", watch.changed()).await.unwrap(), None);
}

#[tokio::test]
async fn a_leader_that_is_cut_off_knows_before_its_successor_leads() {
    let (name, (cut_off, proxy)) = (unique_name("deposed"), proxied());
    let election = Election::new(&cut_off.watchdog(ms(1500)), &name);
    let old = election.campaign().await.unwrap();
    proxy.blackhole();
    let new = soon("the succession", candidate("heir", &name).campaign())
        .await
        .unwrap();
    assert!(!old.is_leading() && new.token() > old.token());
    assert_eq!(old.lost().await, leasehold::Loss::NotRenewed);
}
