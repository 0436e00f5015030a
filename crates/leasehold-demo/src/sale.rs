//! The flash sale: more buyers than items, and a stock that is read and then written.

use std::time::Instant;

use anyhow::{Result, ensure};
use leasehold::Client;
use leasehold_testkit::Server;
use redis::AsyncCommands;
use redis::aio::MultiplexedConnection;
use tokio::task::JoinSet;

use crate::worker::{self, Worker};

const SHOPS: u32 = 4;
const BUYERS: u32 = 2000;
const ITEMS: u32 = 100;
const STOCK: &str = "stock";

pub fn show(server: &Server) -> Result<()> {
    println!("Flash sale: {SHOPS} processes, {BUYERS} buyers, {ITEMS} items");
    let (sold, _) = hold_sale(server, "shop", "without the lock")?;
    ensure!(
        sold > ITEMS,
        "the buyers did not race, so the sale shows nothing"
    );
    let (sold, left) = hold_sale(server, "locked-shop", "with the lock")?;
    ensure!(
        (sold, left) == (ITEMS, 0),
        "the lock did not protect the stock"
    );
    Ok(())
}

/// Returns how many items were sold, and how many the stock says are left.
fn hold_sale(server: &Server, role: &str, title: &str) -> Result<(u32, u32)> {
    server.run(&["SET", STOCK, &ITEMS.to_string()]);
    let mut shops = (0..SHOPS)
        .map(|_| Worker::start(role, server))
        .collect::<Result<Vec<_>>>()?;
    for shop in &shops {
        ensure!(shop.line()? == "open");
    }
    let began = Instant::now();
    shops.iter_mut().for_each(Worker::go);
    let mut sold = 0;
    for shop in &shops {
        sold += shop.line()?.parse::<u32>()?;
    }
    let (took, left) = (began.elapsed(), server.cmd(&["GET", STOCK]));
    let oversold = sold.saturating_sub(ITEMS);
    println!(
        "  {title:<16}  sold {sold:>4}, oversold {oversold:>4}, stock says {left:>2}  ({took:.2?})"
    );
    Ok((sold, left))
}

/// One process: serves its share of the buyers, all at once, and prints how many got an item.
pub async fn shop(url: &str, locked: bool) -> Result<()> {
    let patient = redis::AsyncConnectionConfig::new().set_response_timeout(None);
    let store = redis::Client::open(url)?
        .get_multiplexed_async_connection_with_config(&patient)
        .await?;
    let client = Client::connect(url).await?;
    println!("open");
    worker::await_go().await?;

    let mut buyers = JoinSet::new();
    for _ in 0..BUYERS / SHOPS {
        let (lock, store) = (client.lock("stock:lock"), store.clone());
        buyers.spawn(async move {
            if locked {
                lock.run(async |_guard| buy(store).await).await?
            } else {
                buy(store).await
            }
        });
    }
    let mut sold = 0;
    for bought in buyers.join_all().await {
        sold += u32::from(bought?);
    }
    client.close().await;
    println!("{sold}");
    Ok(())
}

async fn buy(mut store: MultiplexedConnection) -> Result<bool> {
    let left: u32 = store.get(STOCK).await?;
    if left > 0 {
        let () = store.set(STOCK, left - 1).await?;
    }
    Ok(left > 0)
}
