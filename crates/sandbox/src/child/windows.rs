//! Starts the server directly: Windows has no supervisor, so only the server's first process is ended with it.

use tokio::process::{Child, Command};

use crate::{Profile, Program, SandboxError, environment};

pub(super) type Lifeline = ();

pub(super) async fn start(
    program: &Program,
    _: Option<&Profile>,
) -> Result<(Child, Lifeline), SandboxError> {
    let start = |name: &str| {
        let mut command = Command::new(name);
        command
            .args(&program.args)
            .env_clear()
            .envs(environment::for_program(program, false))
            .kill_on_drop(true);
        if let Some(cwd) = &program.cwd {
            command.current_dir(cwd);
        }
        super::spawn_piped(&mut command)
    };
    // `npx` is a batch file, which the search of PATH finds only by its full name.
    let process = start(&program.command)
        .or_else(|error| start(&format!("{}.cmd", program.command)).map_err(|_| error));
    process
        .map(|process| (process, ()))
        .map_err(|error| SandboxError::Start(format!("cannot run `{}`: {error}", program.command)))
}
