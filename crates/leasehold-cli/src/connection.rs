//! Finding the server: the options that every subcommand takes.

use std::path::PathBuf;

use crate::exit::Failure;

// No doc comment: clap would make it the description of every subcommand.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Connection")]
#[group(skip)]
pub struct Connection {
    /// The server [default: $LEASEHOLD_URL, else $REDIS_URL, else redis://127.0.0.1:6379]
    #[arg(long = "url", value_name = "URL")]
    urls: Vec<String>,
    /// A Redisson YAML file or a Spring Boot application.yml, in place of a URL
    #[arg(long = "config", value_name = "FILE")]
    config_file: Option<PathBuf>,
    /// Put this in front of every lock name
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    /// Read the server's password from this file, which keeps it out of `ps`
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
}

impl Connection {
    /// Joins the options before the subcommand with those after it.
    pub fn merge(mut self, after: Self) -> Result<Self, Failure> {
        self.urls.extend(after.urls);
        let merged = Self {
            urls: self.urls,
            config_file: once("--config", self.config_file, after.config_file)?,
            prefix: once("--prefix", self.prefix, after.prefix)?,
            password_file: once("--password-file", self.password_file, after.password_file)?,
        };
        if merged.config_file.is_some() && !merged.urls.is_empty() {
            return Err(Failure::usage("give --url or --config, not both"));
        }
        Ok(merged)
    }
}

fn once<T>(option: &str, before: Option<T>, after: Option<T>) -> Result<Option<T>, Failure> {
    match (before, after) {
        (Some(_), Some(_)) => Err(Failure::usage(format!("{option} is given twice"))),
        (before, after) => Ok(before.or(after)),
    }
}
