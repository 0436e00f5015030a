//! Completion scripts and man pages, made from the grammar.

use std::path::Path;

use crate::exit::{self, Failure, Outcome};
use crate::{args, terminal};

pub fn completions(shell: clap_complete::Shell) -> Outcome {
    // The generator panics if a write fails, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut args::grammar(), "leasehold", &mut script);
    terminal::print(script)?;
    Ok(0)
}

pub fn man(directory: Option<&Path>) -> Outcome {
    let grammar = args::grammar().disable_help_subcommand(true);
    match directory {
        Some(directory) => std::fs::create_dir_all(directory)
            .and_then(|()| clap_mangen::generate_to(grammar, directory))
            .map_err(|error| {
                Failure::new(
                    exit::SYSTEM,
                    format!("cannot write to {directory:?}: {error}"),
                )
            })?,
        None => {
            let mut page = Vec::new();
            clap_mangen::Man::new(grammar).render(&mut page)?;
            terminal::print(page)?;
        }
    }
    Ok(0)
}
