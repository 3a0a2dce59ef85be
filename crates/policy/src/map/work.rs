//! The keys that say how a client works inside its project: `work`, `reach` and `unconfined`.

use std::path::Path;

use super::file::ServerFile;
use super::reader::Reader;
use super::values::Spanned;
use super::{BUILTIN, Level, Server, Work};

/// What a shell would take for more than the words of one command.
const SHELL_SYNTAX: [char; 10] = ['$', '`', ';', '&', '|', '<', '>', '(', ')', '\n'];

impl Reader<'_> {
    /// Reads `work` and `unconfined` from the table that defines the built-in server.
    pub(super) fn read_work(&self, server: &mut Server, file: &ServerFile) {
        if let Some(work) = &file.work {
            server.works = vec![work.value];
        }

        for pattern in file.unconfined.iter().flatten() {
            self.check_unconfined(pattern);
            server.unconfined.push(pattern.value.clone());
        }
    }

    /// A project's file cannot loosen these keys, even when no higher file mentions `builtin`.
    pub(super) fn ignore_project_work(&self, table: &mut Spanned<ServerFile>) {
        if self.source.level != Level::Project {
            return;
        }
        let user_map = self.dirs.byleave_home.join("byleave.toml");
        let file = &mut table.value;

        if let Some(work) = file.work.take()
            && work.value != Work::Ask
        {
            self.ignore(&work, "this `work`", &user_map);
        }
        for host in file.reach.take().unwrap_or_default() {
            self.ignore(&host, "this `reach`", &user_map);
        }
        for pattern in file.unconfined.take().unwrap_or_default() {
            self.ignore(&pattern, "this `unconfined`", &user_map);
        }
    }

    /// Narrows `work` and `unconfined` of a server that a higher file defines.
    pub(super) fn narrow_work(&self, server: &mut Server, file: &ServerFile, higher_file: &Path) {
        if !server.is_run_by_client() {
            self.refuse_work_keys(&server.name, file);
            return;
        }

        if let Some(work) = &file.work {
            if work.value < server.work() {
                self.ignore(work, "this `work`", higher_file);
            } else if work.value > server.work() {
                server.works.push(work.value);
            }
        }

        if let Some(patterns) = &file.unconfined {
            for pattern in patterns {
                if !server.unconfined.contains(&pattern.value) {
                    self.ignore(pattern, "this `unconfined`", higher_file);
                }
            }

            let is_kept = |own: &String| patterns.iter().any(|kept| kept.value == *own);
            server.unconfined.retain(is_kept);
        }
    }

    /// Notes the mistake of writing these keys on another server than the built-in one.
    pub(super) fn refuse_work_keys(&self, name: &str, file: &ServerFile) {
        let cause = |key| format!("`{key}` is for clients' own tools, and not for `{name}`");
        let advice = format!("move it to [servers.{BUILTIN}]");

        if let Some(work) = &file.work {
            self.error(work, cause("work"), &advice);
        }
        if let Some(pattern) = file.unconfined.iter().flatten().next() {
            self.error(pattern, cause("unconfined"), &advice);
        }
    }

    pub(super) fn check_unconfined(&self, pattern: &Spanned<String>) {
        let text = &pattern.value;
        let first_word = text.split_whitespace().next().unwrap_or("");
        let program = first_word.strip_suffix(":*").unwrap_or(first_word);
        let is_relative_path = program.contains('/') && !program.starts_with('/');

        let mistake = if text.contains(SHELL_SYNTAX) {
            "is more than the words of one command"
        } else if program.is_empty() || program.contains(['*', '=']) {
            "does not start with the name of a program"
        } else if is_relative_path {
            "names its program by a relative path, where an agent could put its own"
        } else {
            return;
        };

        let cause = format!("`{text}` in `unconfined` {mistake}");
        self.error(pattern, cause, "write one like `gh pr view *`");
    }
}
