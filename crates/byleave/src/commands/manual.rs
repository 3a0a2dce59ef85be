//! `byleave manual`: prints or writes the manual pages.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context as _, Result};
use clap::CommandFactory;

use crate::context::{Context, Finding};

#[derive(clap::Args)]
pub struct Args {
    /// Write a page for every command into this folder, in place of printing the main one
    #[arg(long, value_name = "FOLDER")]
    into: Option<PathBuf>,
}

pub fn run(args: Args, _: &Context) -> Result<Finding> {
    let command = crate::Cli::command();

    match args.into {
        None => clap_mangen::Man::new(command).render(&mut io::stdout())?,
        Some(folder) => write_pages(command, &folder)
            .with_context(|| format!("cannot write the pages into {}", folder.display()))?,
    }
    Ok(Finding::Fine)
}

fn write_pages(command: clap::Command, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    clap_mangen::generate_to(command, folder)
}
