//! How long the command takes from start to exit.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use leasehold_testkit::Server;

use crate::figures::{Samples, number, table, time};
use crate::options::Options;

const RUNS_PER_ROUND: u32 = 40;

pub fn measure(options: &Options, server: &Server) -> Result<String> {
    let ours = std::env::current_exe()?.with_file_name("leasehold");
    let mut leasehold = Command::new(&ours);
    leasehold.args(["--url", &server.url(), "run", "x", "--", "true"]);
    let mut ping = Command::new("redis-cli");
    ping.args(["-p", &server.port().to_string(), "ping"]);
    let mut flock = Command::new("flock");
    flock.arg(ours.with_file_name("bench.flock")).arg("true");

    let mut cases = [
        ("leasehold run x -- true", leasehold),
        ("redis-cli ping", ping),
        ("flock f true", flock),
    ]
    .map(|(label, command)| (label, command, Samples::default()));
    for _ in 0..options.rounds * RUNS_PER_ROUND {
        for (label, command, seconds) in &mut cases {
            let start = Instant::now();
            let status = command.stdout(Stdio::null()).status().context(*label)?;
            seconds.push(start.elapsed().as_secs_f64());
            ensure!(status.success(), "`{label}` ended with {status}");
        }
    }

    let both = cases[1].2.median() + cases[2].2.median();
    let rows = cases.map(|(label, _, seconds)| {
        let median = seconds.median();
        vec![
            format!("`{label}`"),
            time(Duration::from_secs_f64(median)),
            number(median / both),
        ]
    });
    let head = ["Command", "Median", "To the last two together"];
    Ok(format!("### The command\n\n{}", table(&head, &rows)))
}
