//! execve(2), which would put an unreadable program into memory that the command can read.
//!
//! Only the kernel can perform this call, and it looks the path up anew. So the program is checked
//! before, to fail an honest call, and again at the process's next call, to end a dishonest one.

use rustix::io::{Errno, Result};
use rustix::process::{Pid, Signal};

use crate::broker::caller::Caller;
use crate::broker::calls::Subject;
use crate::broker::guard::Action;
use crate::broker::listener::Answer;
use crate::broker::serving::Service;
use crate::broker::view::{Found, Name};

impl Service {
    pub(in crate::broker) fn execute(
        &mut self,
        caller: Caller,
        subject: &Subject,
    ) -> Result<Answer> {
        self.check_program(&self.view.subject(caller, subject)?)?;

        let process = caller.status()?.process()?;
        self.executing.insert(process, caller.thread);

        Ok(Answer::LeftToKernel)
    }

    /// Kills the caller if it has just begun to run a program that it may not read.
    pub(in crate::broker) fn check_new_program(&mut self, caller: Caller) -> Result<()> {
        let Some(&thread) = self.executing.get(&caller.thread) else {
            return Ok(());
        };

        // While another of its threads is on the way into the program, this call proves nothing.
        if !is_other_live_thread(thread, caller) {
            self.executing.remove(&caller.thread);
        }

        let verdict = self.check_program(&self.view.program_of(caller)?);

        if verdict.is_err() {
            let process = Pid::from_raw(caller.thread.cast_signed()).ok_or(Errno::SRCH)?;
            rustix::process::kill_process(process, Signal::KILL)?;
        }

        verdict
    }

    fn check_program(&self, program: &Found) -> Result<()> {
        if !program.status.kind.is_file() {
            return Ok(());
        }

        match &program.name {
            Name::Real(real) => self
                .guard
                .check_with_aliases(Action::Read, real, &program.aliases),
            Name::Lost { last, .. } => match last.before_removal() {
                Some(real) if real.is_journalled() => self.guard.check(Action::Read, &real),
                _ => Ok(()),
            },
        }
    }
}

fn is_other_live_thread(thread: u32, caller: Caller) -> bool {
    let task = caller.proc_path(&format!("task/{thread}"));

    thread != caller.thread && task.exists()
}
