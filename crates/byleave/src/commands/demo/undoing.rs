//! The tour's destructive call, and taking it back. The tour acts as a client with the hook.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use byleave_wire::{Json, object};

use super::indented;

const SESSION: &str = "tour";
const LINE: &str = "rm -rf recipes todo.txt";

/// Runs this same program, in the tour's folders and with nothing of the user's environment.
struct Client<'a> {
    home: &'a Path,
    project: PathBuf,
}

/// The process that holds the sandbox. It would otherwise outlive the tour.
struct Keeper(Child);

/// `can_contain` says why not, if this machine cannot run a command in the sandbox.
pub fn destroy_and_take_back(home: &Path, can_contain: &Result<(), String>) -> Result<()> {
    let client = Client {
        home,
        project: home.join("notes"),
    };
    let recipe = client.project.join("recipes/soup.txt");
    let before = fs::read(&recipe)?;

    let _keeper = match can_contain {
        Ok(()) => Some(client.remove_the_notes()?),
        Err(why) => {
            say!("  This machine cannot contain a shell line, so the tour shows an edit instead.");
            say!("{}\n", indented(why, 2));
            client.overwrite(&recipe)?;
            None
        }
    };
    ensure!(
        fs::read(&recipe).ok().as_ref() != Some(&before),
        "the call should have run"
    );

    client.show(&["changes", "--session", SESSION])?;
    client.show(&["undo", "--session", SESSION, "--yes"])?;

    ensure!(
        fs::read(&recipe)? == before,
        "the call should have been taken back"
    );
    say!(
        "\n  recipes/soup.txt holds again:\n{}",
        indented(&fs::read_to_string(recipe)?, 4)
    );
    Ok(())
}

impl Client<'_> {
    fn remove_the_notes(&self) -> Result<Keeper> {
        let keeper = self.start_keeper()?;

        say!("  agent runs   {LINE}");
        let answer = Json::parse(self.hook("Bash", &object! { "command" => LINE })?)?;
        let output = answer.get("hookSpecificOutput").unwrap_or_default();
        let arguments = output.get("updatedInput").unwrap_or_default();
        let contained = arguments
            .get_str("command")
            .context("the line should have been contained")?;

        let status = self.command("sh").args(["-c", &contained]).status()?;
        ensure!(status.success(), "the contained line has failed");

        let left = fs::read_dir(&self.project)?.count();
        say!("  It has run in the sandbox without asking, and ~/notes holds {left} files.");
        Ok(keeper)
    }

    fn overwrite(&self, file: &Path) -> Result<()> {
        let arguments = object! { "file_path" => file.to_string_lossy(), "content" => "" };

        say!("  agent calls  Write {arguments}");
        self.hook("Write", &arguments)?;
        Ok(fs::write(file, "")?)
    }

    fn start_keeper(&self) -> Result<Keeper> {
        let mut command = self.byleave()?;
        command.args(["__keeper", "--project"]).arg(&self.project);
        let mut keeper = Keeper(command.stdout(Stdio::piped()).spawn()?);

        // It writes one line when it is ready.
        let report = keeper.0.stdout.take().context("the keeper has no output")?;
        BufReader::new(report).read_line(&mut String::new())?;
        Ok(keeper)
    }

    /// Returns the hook's answer.
    fn hook(&self, tool: &str, arguments: &Json) -> Result<String> {
        let event = object! {
            "session_id" => SESSION,
            "cwd" => self.project.to_string_lossy(),
            "tool_name" => tool,
            "tool_input" => arguments,
        };
        self.run(&["hook", "--deadline", "30"], event.bytes())
    }

    fn show(&self, args: &[&str]) -> Result<()> {
        say!("\n  you run      byleave {}\n", args.join(" "));
        say!("{}", indented(&self.run(args, b"")?, 4));
        Ok(())
    }

    fn run(&self, args: &[&str], input: &[u8]) -> Result<String> {
        let mut command = self.byleave()?;
        command
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());

        let mut child = command.spawn()?;
        child
            .stdin
            .take()
            .context("the command has no input")?
            .write_all(input)?;
        let output = child.wait_with_output()?;

        ensure!(
            output.status.success(),
            "`byleave {}` has failed",
            args.join(" ")
        );
        Ok(String::from_utf8(output.stdout)?)
    }

    fn byleave(&self) -> Result<Command> {
        Ok(self.command(std::env::current_exe()?))
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let is_needed = |name: &std::ffi::OsStr| {
            name.eq_ignore_ascii_case("PATH") || name.eq_ignore_ascii_case("SystemRoot")
        };

        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| is_needed(name)))
            .envs([("HOME", self.home), ("USERPROFILE", self.home)])
            .env("BYLEAVE_HOME", self.home.join("byleave"))
            .current_dir(&self.project)
            .stdin(Stdio::null());
        command
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // Asked in this way, it writes its last records and removes its own files.
        #[cfg(unix)]
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::TERM,
        );
        let _ = self.0.wait();
    }
}
