//! `byleave manual`.

use std::path::PathBuf;
use std::{fs, io};

use anyhow::Context as _;
use clap::CommandFactory;

use crate::context::{Context, Finding};

#[derive(clap::Args)]
pub struct Args {
    /// Write a page for every command into this folder, in place of printing the main one
    #[arg(long, value_name = "FOLDER")]
    into: Option<PathBuf>,
}

pub fn run(args: Args, _: &Context) -> anyhow::Result<Finding> {
    let command = crate::Cli::command();
    match args.into {
        None => clap_mangen::Man::new(command).render(&mut io::stdout())?,
        Some(folder) => fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command, &folder))
            .with_context(|| format!("cannot write the pages into {}", folder.display()))?,
    }
    Ok(Finding::Fine)
}
