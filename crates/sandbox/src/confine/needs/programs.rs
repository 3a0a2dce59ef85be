//! Follows a command to its file, its interpreter and the programs that it wraps.

use std::path::{Path, PathBuf};

use super::Discovery;
use super::command_line::{is_shell, value_of, words_of_script};
use super::files::{is_executable, name_of, read_start};
use super::installations::is_folder_of_commands;
use super::packages::is_code_file;

impl Discovery<'_> {
    /// Follows the command, and every word after it that names a program.
    pub(super) fn add_command_line(&mut self, words: &[String]) {
        let mut expects_command = true;

        for (index, word) in words.iter().enumerate() {
            if expects_command {
                self.add_command(word);
            }

            self.add_if_program(&self.as_path(value_of(word)));

            if self.may_be_command(index, word) {
                self.add_launcher(word, &words[index + 1..]);
            }

            expects_command = matches!(name_of(Path::new(word)), "env" | "exec");
        }
    }

    /// Whether the word at this index of a command line could be a command. An argument that names
    /// a folder is not, though a folder of data may well be called `python` or `node`.
    pub(super) fn may_be_command(&self, index: usize, word: &str) -> bool {
        index == 0 || !self.as_path(word).is_dir()
    }

    /// Follows a command that is a path, or a name to look up in `PATH`.
    pub(super) fn add_command(&mut self, command: &str) {
        let candidates: Vec<PathBuf> = if command.contains('/') {
            vec![self.as_path(command)]
        } else {
            let folders = self.paths_in("PATH");
            folders.iter().map(|folder| folder.join(command)).collect()
        };

        if let Some(file) = candidates.iter().find(|file| is_executable(file)) {
            self.add_program(file);
        }
    }

    /// Follows a file that is executable or is named as source code.
    pub(super) fn add_if_program(&mut self, file: &Path) {
        if is_executable(file) || is_code_file(file) {
            self.add_program(file);
        }
    }

    fn add_program(&mut self, file: &Path) {
        let Ok(real_file) = file.canonicalize() else {
            return;
        };

        if !self.visited.insert(file.to_owned()) {
            return;
        }
        self.needs.read.insert(file.to_owned());

        let text = read_start(&real_file);
        let shebang = shebang_of(&text);
        let interpreter = words_without_options(shebang);
        self.add_command_line(&interpreter);

        // The system's own programs are shared already, and its scripts name much that they never
        // run.
        if !belongs_to_system(&real_file) {
            if is_shell_script(file, &interpreter) {
                self.add_wrapped_programs(&words_of_script(&text));
            }

            self.add_code_around(&real_file, shebang);
        }

        // A virtual environment's `python` is a link, and each end has its own installation.
        for end in [file, &real_file] {
            if let Some(folder) = end.parent()
                && is_folder_of_commands(folder)
            {
                self.add_installation(folder);
            }
        }
    }

    /// Follows the launchers in a wrapper script, and the programs that it names by a full path.
    fn add_wrapped_programs(&mut self, words: &[String]) {
        for (index, word) in words.iter().enumerate() {
            let value = value_of(word);

            if value.starts_with(['/', '~', '$']) {
                self.add_if_program(&self.as_path(value));
            }

            self.add_launcher(word, &words[index + 1..]);
        }
    }
}

/// The rest of the first line after `#!`. Empty if the text does not start so.
fn shebang_of(text: &str) -> &str {
    let first_line = text.lines().next().unwrap_or("");

    first_line.strip_prefix("#!").unwrap_or("")
}

fn words_without_options(line: &str) -> Vec<String> {
    line.split_whitespace()
        .filter(|word| !word.starts_with('-'))
        .map(String::from)
        .collect()
}

fn belongs_to_system(file: &Path) -> bool {
    file.starts_with("/usr") && !file.starts_with("/usr/local")
}

fn is_shell_script(file: &Path, interpreter: &[String]) -> bool {
    let mut programs = interpreter.iter().map(Path::new).chain([file]);

    programs.any(|program| is_shell(program) || name_of(program).ends_with(".sh"))
}
