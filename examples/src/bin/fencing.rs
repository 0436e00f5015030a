//! A holder is frozen past its lease, another takes over, and PostgreSQL refuses the stale write.

use std::time::Duration;

use anyhow::{Context, Result};
use leasehold::Client;
use leasehold_examples::fleet::{self, Host};
use leasehold_examples::postgres::{self, Postgres};
use leasehold_testkit::Server;

const SCHEMA: &str = "
    CREATE TABLE document (author text, token bigint);
    INSERT INTO document VALUES ('nobody', 0)";

async fn writer(redis: &str, database: &str, author: &str) -> Result<()> {
    let database = postgres::pool(database)?.get().await?;
    let lock = Client::connect(redis).await?.lock("document:edit:1");
    let guard = lock
        .watchdog(Duration::from_secs(2))
        .fenced()
        .acquire()
        .await?;
    let token = i64::try_from(guard.token().context("a fenced lock has a token")?)?;
    println!("{token}");

    // However late a holder checks its guard, it can freeze between that check and its write.
    fleet::await_cue();
    let write = "UPDATE document SET author = $2, token = $1 WHERE token <= $1";
    match database.execute(write, &[&token, &author]).await? {
        0 => println!("refused"),
        _ => println!("written"),
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    if let [redis, database, author] = &fleet::arguments()[..] {
        return writer(redis, database, author).await;
    }
    let (redis, postgres) = (Server::start(), Postgres::start().await?);
    let database = postgres::pool(&postgres.url)?.get().await?;
    database.batch_execute(SCHEMA).await?;
    let start = |author| Host::start(&[&redis.url(), &postgres.url, author]);

    let mut first = start("first");
    let old: i64 = first.hear().parse()?;
    first.process.freeze();
    println!("the first holder has token {old}, and is frozen");

    let mut second = start("second");
    let new: i64 = second.hear().parse()?;
    second.cue();
    assert_eq!(second.hear(), "written");
    println!("the second takes over with token {new}, and writes");

    first.process.thaw();
    first.cue();
    assert_eq!(first.hear(), "refused");
    println!("the first wakes up, and its write is refused");

    let row = database.query_one("SELECT * FROM document", &[]).await?;
    assert_eq!((row.get("author"), row.get("token")), ("second", new));
    Ok(())
}
