//! The floor: the least that a correct lock on Redis can do. It has no renewal, no re-entry and no
//! wake-up, and nothing frees it when its task is cancelled.

use std::time::Duration;

use anyhow::{Result, ensure};
use redis::aio::MultiplexedConnection;

use super::Player;
use super::tasks::{self, Cycle, Section};
use crate::job::{Job, Kind, Tally};

const COMPARE_AND_DELETE: &str =
    "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0";

pub struct Floor {
    url: String,
    connection: MultiplexedConnection,
    script_sha: String,
}

impl Floor {
    pub async fn connect(url: &str) -> Result<Self> {
        let mut connection = super::connect(url).await?;
        let mut load = redis::cmd("SCRIPT");
        load.arg("LOAD").arg(COMPARE_AND_DELETE);
        Ok(Self {
            url: url.to_owned(),
            script_sha: load.query_async(&mut connection).await?,
            connection,
        })
    }
}

impl Player for Floor {
    async fn run(&self, job: &Job) -> Result<Tally> {
        if job.kind == Kind::Ping {
            return tasks::run(&self.url, job, |_| Ping(self.connection.clone())).await;
        }
        let pause = humantime::parse_duration(&job.setting)?;
        let lock = |name| BareLock {
            connection: self.connection.clone(),
            script_sha: self.script_sha.clone(),
            name,
            pause,
        };
        tasks::run(&self.url, job, lock).await
    }
}

struct BareLock {
    connection: MultiplexedConnection,
    script_sha: String,
    name: String,
    pause: Duration,
}

impl Cycle for BareLock {
    async fn once(&mut self, section: &mut Section) -> Result<()> {
        let token = fastrand::u128(..).to_le_bytes();
        let mut set = redis::cmd("SET");
        set.arg(&self.name).arg(&token).arg(&["NX", "PX", "30000"]);
        while !set.query_async::<bool>(&mut self.connection).await? {
            tokio::time::sleep(self.pause.mul_f64(fastrand::f64())).await;
        }
        section.run().await?;
        let mut delete = redis::cmd("EVALSHA");
        delete
            .arg(&self.script_sha)
            .arg(1)
            .arg(&self.name)
            .arg(&token);
        let deleted: bool = delete.query_async(&mut self.connection).await?;
        ensure!(deleted, "the lock was lost");
        Ok(())
    }
}

struct Ping(MultiplexedConnection);

impl Cycle for Ping {
    async fn once(&mut self, _: &mut Section) -> Result<()> {
        Ok(redis::cmd("PING").exec_async(&mut self.0).await?)
    }
}
