//! A PostgreSQL server of the example's own, on a free loopback port.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use deadpool_postgres::{Manager, Pool};
use leasehold_testkit::{PATIENCE, Port, Process};
use tempfile::TempDir;
use tokio_postgres::NoTls;

/// PostgreSQL does not run as root, so root runs it as the user `nobody`.
const NOBODY: u32 = 65534;

pub fn pool(url: &str) -> Result<Pool> {
    Ok(Pool::builder(Manager::new(url.parse()?, NoTls))
        .max_size(16)
        .build()?)
}

/// It is stopped, and its data removed, when this is dropped.
#[derive(Debug)]
pub struct Postgres {
    pub url: String,
    _server: Process,
    installation: Installation,
    _port: Port,
}

impl Postgres {
    pub async fn start() -> Result<Self> {
        let (installation, port) = (Installation::new()?, Port::reserve());
        let password = format!("{:x}", fastrand::u128(..));
        fs::write(installation.home.path().join("password"), &password)?;
        let mut initdb = installation.command("initdb");
        run(initdb.args([
            "--no-sync",
            "--no-locale",
            "-Uexample",
            "-Ascram-sha-256",
            "--pwfile=password",
        ]))?;

        let number = port.number().to_string();
        let mut server = installation.command("postgres");
        server.args([
            "-F",
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-p",
            &number,
            "--log-min-messages=panic",
        ]);
        let postgres = Self {
            url: format!("postgres://example:{password}@127.0.0.1:{number}/postgres"),
            _server: Process::spawn(server.stdin(Stdio::null())),
            installation,
            _port: port,
        };
        let (pool, started) = (pool(&postgres.url)?, Instant::now());
        while let Err(error) = pool.get().await {
            ensure!(
                started.elapsed() < PATIENCE,
                "PostgreSQL did not start: {error}"
            );
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(postgres)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // A killed server would leave its shared memory behind.
        let _ = run(self
            .installation
            .command("pg_ctl")
            .args(["stop", "--mode=immediate"]));
    }
}

#[derive(Debug)]
struct Installation {
    programs: PathBuf,
    home: TempDir,
    user: Option<u32>,
}

impl Installation {
    fn new() -> Result<Self> {
        let programs = run(Command::new("pg_config").arg("--bindir"))
            .context("PostgreSQL is missing; this example's make target installs it")?;
        let home = TempDir::with_prefix("leasehold-postgres-")?;
        let user = rustix::process::geteuid().is_root().then_some(NOBODY);
        chown(home.path(), user, user)?;
        fs::set_permissions(home.path(), PermissionsExt::from_mode(0o700))?;
        Ok(Self {
            programs: Path::new(programs.trim()).into(),
            home,
            user,
        })
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(self.home.path()).env("PGDATA", "data");
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }
}

fn run(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {complaint}");
    Ok(String::from_utf8(output.stdout)?)
}
