//! Starts the server directly. Windows has no supervisor, so dropping the child ends only the
//! server's first process.

use std::io;

use tokio::process::{Child, Command};

use crate::{Profile, Program, SandboxError, environment};

/// There is no supervisor to keep in touch with.
pub(super) type Lifeline = ();

/// Returns the server's own process. It is never confined.
pub(super) async fn start(
    program: &Program,
    _profile: Option<&Profile>,
) -> Result<(Child, Lifeline), SandboxError> {
    let name = &program.command;

    let error = match start_as(name, program) {
        Ok(process) => return Ok((process, ())),
        Err(error) => error,
    };

    // `npx` is a batch file, which the search of `PATH` finds only by its full name.
    match start_as(&format!("{name}.cmd"), program) {
        Ok(process) => Ok((process, ())),
        Err(_) => Err(SandboxError::Start(format!("cannot run `{name}`: {error}"))),
    }
}

fn start_as(name: &str, program: &Program) -> io::Result<Child> {
    let mut command = Command::new(name);

    command
        .args(&program.args)
        .env_clear()
        .envs(environment::for_program(program, None))
        .kill_on_drop(true);

    if let Some(cwd) = &program.cwd {
        command.current_dir(cwd);
    }

    super::spawn_piped(&mut command)
}
