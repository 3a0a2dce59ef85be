//! What `work`, `reach` and `unconfined` mean, in words for the person who applies or reads a map.

use super::{Finding, Topic};
use crate::kinds::url::HostPattern;
use crate::map::Kind;
use crate::text::joined;
use crate::{CONNECT, Policy, Server, Tool, Work};

/// Programs that run whatever their arguments or their input say.
const RUNNING_ANYTHING: &str = "bash bun bunx deno env find make node npx perl python python3 ruby \
    sh sudo uv uvx xargs zsh";

impl Policy {
    /// All that a reader of the map must be warned of: [`confirmation_warnings`], and the hosts to
    /// which contained programs may send.
    ///
    /// [`confirmation_warnings`]: Self::confirmation_warnings
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.confirmation_warnings();
        let builtin = &self.map().builtin;

        if !builtin.reach.is_empty() {
            let hosts = joined(&builtin.reach, ", ");
            warnings.push(format!("WARNING: builtin {}", reaches(&hosts)));
        }
        warnings
    }
}

impl Server {
    /// How a client's own tools are governed, for a person to read.
    pub fn work_in_words(&self) -> String {
        let work = self.work();
        let mut words = format!("work = \"{work}\": {}", meaning(work));

        if !self.unconfined.is_empty() {
            let patterns = self.unconfined.iter().map(|pattern| format!("`{pattern}`"));
            words.push_str("; outside the sandbox it runs unasked ");
            words.push_str(&joined(patterns, ", "));
        }
        words
    }
}

pub(super) fn meaning(work: Work) -> &'static str {
    match work {
        Work::Ask => "a change asks unless a rule allows it",
        Work::Contained => {
            "edits in scope run unasked, and so do shell lines, inside the sandbox. Both are \
             journalled"
        }
        Work::Client => {
            "only deny and ask rules, protected files and known publishing commands hold. The \
             client's own prompts decide the rest, even a call that sends or deletes"
        }
    }
}

/// What a host in the built-in server's `reach` means.
pub(super) fn reaches(host: &str) -> String {
    format!("reaches {host}: a contained program can send it anything, with nobody asked")
}

/// What `work` makes of a call that matches no rule, if it makes a difference to this tool.
pub(super) fn usual_verdict(tool: &Tool) -> Option<&'static str> {
    let (server, row) = (&tool.server_config, &tool.row);
    if !server.is_run_by_client() || row.always_asks() {
        return None;
    }
    if tool.name == CONNECT {
        return Some("allow in `reach`, ask otherwise");
    }

    match server.work() {
        Work::Ask => None,
        Work::Client => Some("left to the client"),
        Work::Contained if row.has(Kind::Shell) => Some("allow in the sandbox, ask to leave it"),
        Work::Contained if row.has_path_argument() && !row.has(Kind::Url) => Some("allow"),
        Work::Contained => None,
    }
}

/// Finds the entries of `reach` and `unconfined` that do nothing, or bound nothing.
pub(super) fn check(builtin: &Server, findings: &mut Vec<Finding>) {
    let origin = Some(&builtin.origin);

    let has_entries = !builtin.reach.is_empty() || !builtin.unconfined.is_empty();
    if has_entries && !builtin.works.contains(&Work::Contained) {
        let text = "`reach` and `unconfined` of `builtin` have no effect, as no line is contained";
        let advice = r#"set work = "contained", or remove them"#;
        findings.push(Finding::warning(Topic::DeadRule, origin, text, advice));
    }

    for host in &builtin.reach {
        if HostPattern::parse(host).is_ok_and(|pattern| pattern.is_boundless()) {
            let text =
                format!("`{host}` in the `reach` of `builtin` is so wide that it bounds nothing");
            let advice = "list the hosts that the project needs; any other then asks";
            findings.push(Finding::problem(Topic::WideScope, origin, text, advice));
        }
    }

    for pattern in &builtin.unconfined {
        let program = pattern.split([' ', ':']).next().unwrap_or(pattern);
        let name = program.rsplit('/').next().unwrap_or(program);

        if pattern.contains('*') && RUNNING_ANYTHING.split_whitespace().any(|own| own == name) {
            let text = format!("`{pattern}` in `unconfined` runs any code outside the sandbox");
            let advice = "name a program with its subcommand, such as `gh pr view *`";
            findings.push(Finding::problem(Topic::WideScope, origin, text, advice));
        }
    }
}
