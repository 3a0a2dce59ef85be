//! The sentence for each cause.

use super::{ArgumentProblem, Audience, Cause, Matched, Quote};
use crate::EarlierCall;
use crate::Unjournalled;
use crate::kinds::shell::Need;
use crate::text::{joined, quoted};

/// The longest collection name that is written into a suggested command.
const MAX_NAME_IN_COMMAND: usize = 99;

impl Cause {
    /// The cause as a sentence, without a capital or a full stop.
    pub fn render(&self, audience: Audience) -> String {
        let show = |quote: &Quote| quote.render(audience);
        let show_all = |quotes: &[Quote]| joined(quotes.iter().map(show), ", ");

        match self {
            Self::UnknownServer { server } => format!("the map has no server {}", quoted(server)),
            Self::NoRow { server, tool } => {
                format!("the server {} has no row {}", quoted(server), quoted(tool))
            }
            Self::NotPinned { tool } => format!("no definition of {} is pinned", quoted(tool)),
            Self::RowMisfitsSchema { mistake } => mistake.clone(),
            Self::HiddenByRule { rule } => format!("the deny rule {rule} matches every call"),
            Self::NotPaired { server } => format!("the agent is not paired with `{server}`"),
            Self::NoProject { server } => format!(
                "`{server}` works in `${{project}}`, and a client has none over HTTP, or in the \
                 home folder or above it"
            ),
            Self::NoRole { person, tool } => {
                format!("no role of {} lists `{tool}`", quoted(person))
            }
            Self::HiddenByReadonly { tool } => {
                format!("`{tool}` changes data, and this connection is readonly")
            }
            Self::HiddenByOwndata { tool } => format!(
                "`{tool}` has no `owner` argument, and this connection is limited to own data"
            ),

            Self::Exposed => "the map exposes it".to_owned(),
            Self::Plan => "a plan always needs a person".to_owned(),
            Self::Unjournalled(Unjournalled::Full) => "the journal has no room for it, so it runs \
                unjournalled and cannot be undone (`size` under `[journal]` sets the limit)"
                .to_owned(),
            Self::Unjournalled(Unjournalled::Failing) => {
                "the journal cannot keep its files, so it \
                runs unjournalled and cannot be undone"
                    .to_owned()
            }
            Self::Repeats(EarlierCall::StillRunning) => "an identical call is still running, or \
                was cut off before it could be answered, so this may do it twice"
                .to_owned(),
            Self::Repeats(EarlierCall::OutcomeUnknown) => "an identical call was sent before and \
                its outcome is unknown, so this may do it twice"
                .to_owned(),

            Self::RefusedArgument { argument, problem } => {
                format!("`{argument}`: {}", problem.render(audience))
            }
            Self::UnanalysableArgument { argument, problem } => {
                let problem = problem.render(audience);
                format!("cannot tell what `{argument}` does: {problem}")
            }

            Self::OwnAddress(address) => format!("{} is byleave's own address", show(address)),
            Self::OwnFile(path) => format!(
                "{} is one of byleave's own files, which are outside every scope",
                show(path)
            ),
            Self::ContainsOwnFiles(path) => format!("{} holds byleave's own files", show(path)),
            Self::RunsAsCode(path) => format!(
                "{} later runs as code, so a change to it always asks",
                show(path)
            ),
            Self::UnreadableGitSettings { error } => {
                format!(
                    "cannot tell where Git's hooks are, as its settings are unreadable: {error}"
                )
            }

            Self::ChangeOnReadonly(effect) => {
                format!("it could {effect}, and this connection is readonly")
            }
            Self::CollectionUnavailable(name) => {
                format!("the collection {} is not available", show(name))
            }
            Self::TableUnavailable(table) => format!(
                "the table {} is not among the tables of the scope",
                show(table)
            ),
            Self::PropertyUnavailable { property } => {
                format!("the property `{property}` is not available")
            }
            Self::HiddenColumnsUnnamed => {
                "the SQL uses whole rows of a table that may have hidden \
                columns; name each column that you need, as `table.column`"
                    .into()
            }
            Self::MissingGrant {
                agent,
                capability,
                collection,
            } => missing_grant(agent.as_deref(), capability, collection.as_ref(), audience),

            Self::PathOutsideScope {
                path,
                roots,
                may_be_relative,
            } => {
                let roots = joined(roots.iter().map(|root| quoted(root)), ", ");
                let mut sentence = format!("{} is outside the scope {roots}", show(path));
                if *may_be_relative {
                    sentence.push_str("; if it was relative or had a `~`, give it in full");
                }
                sentence
            }
            Self::NoPathsInScope(path) => {
                format!("{} is outside the scope, which has no `paths`", show(path))
            }
            Self::HostOutsideScope(address) => {
                format!("{} is not among the hosts of the scope", show(address))
            }
            Self::RecipientOutsideScope(recipient) => format!(
                "{} is not among the recipients of the scope",
                show(recipient)
            ),
            Self::SqlWritesInReadScope => {
                "the SQL changes something, and the scope allows only reading".into()
            }
            Self::PrivateAddress(address) => format!("{} is a private address", show(address)),

            Self::RuleMatches {
                verdict,
                rule,
                matched,
                failed_condition,
            } => {
                let matched = matched.render(audience);
                let mut sentence = format!("the {verdict} rule {rule} matches {matched}");
                if let Some(failure) = failed_condition {
                    sentence.push_str(", because its condition failed: ");
                    sentence.push_str(failure.render(audience));
                }
                sentence
            }
            Self::RuleMayMatch { rule, command } => format!(
                "cannot tell whether {} is what the rule {rule} matches",
                show(command)
            ),
            Self::RuleMatchesInTree {
                argument,
                path,
                verdict,
                rule,
            } => format!(
                "`{argument}` takes in {}, which the {verdict} rule {rule} matches",
                show(path)
            ),
            Self::UnreadableClientRules { problem } => {
                format!("the client's own rules cannot be read: {problem}")
            }
            Self::ClientOnlyReads { mode } => {
                format!("the client is in {mode}, and this line may do more than read")
            }
            Self::UnsearchableTree { argument, problem } => {
                let problem = problem.render(audience);
                format!("cannot tell what `{argument}` takes in: {problem}")
            }
            Self::AllowedByRule { rule } => format!("the allow rule {rule} covers it"),
            Self::Mode(verdict) => format!("its mode is `{verdict}`"),
            Self::Drafted => {
                "its row is a draft, which asks until a person checks it and removes `drafted`"
                    .into()
            }
            Self::Hook {
                verdict,
                remark,
                hook,
            } => match remark {
                Some(remark) => {
                    let remark = remark.render(audience);
                    format!("a hook says {verdict}: {remark} ({hook})")
                }
                None => format!("a hook says {verdict} ({hook})"),
            },

            Self::MustLeave { command, need } => format!(
                "{} needs {}, so the line would run outside the sandbox",
                show(command),
                needed(*need)
            ),
            Self::AsksToLeave => "the agent asks to run the line outside the sandbox".into(),
            Self::CannotContain { why } => {
                format!("the line would run outside the sandbox, which cannot hold it: {why}")
            }
            Self::CannotOpen(path) => format!(
                "the sandbox cannot open {}, so the line would run outside it",
                show(path)
            ),
            Self::RunsProjectCode(code) => format!(
                "outside the sandbox it would run the project's {}",
                show_all(code)
            ),
            Self::PushesTo(addresses) => format!("it would push to {}", show_all(addresses)),
            Self::Opens { read, write } => {
                let uses = [("read", read), ("change", write)].into_iter();
                let uses = uses.filter(|(_, paths)| !paths.is_empty());
                let uses = uses.map(|(verb, paths)| format!("{verb} {}", show_all(paths)));
                format!("once approved, the line may {}", joined(uses, " and "))
            }
            Self::NewHost(host) => format!(
                "{} is not in `reach`, and a contained program could send it anything",
                show(host)
            ),
            Self::InReach => "the host is in `reach`".into(),
            Self::Unconfined => "`unconfined` takes the line outside the sandbox".into(),
            Self::Contained => "it runs in the sandbox, and its changes are journalled".into(),
            Self::EditInScope => "it edits within its scope, and is journalled".into(),
            Self::LeftToClient => "nothing in the map objects, so the client decides".into(),

            Self::AlwaysAsks(effect) => format!("a call that would {effect} always asks"),
            Self::NoRuleAllowsChange(effects) => {
                let effects = joined(effects, " and ");
                format!("it would {effects}, and no rule allows that")
            }
            Self::NoRuleAllowsCommand { effects, command } => {
                let effects = joined(effects, " and ");
                format!("it would {effects}, and no rule allows {}", show(command))
            }
            Self::NoRuleAllowsAddress => "no rule allows this address".into(),
            Self::OnlyReads => "it only reads, within its scope".into(),
            Self::ConfirmationDisabled => "it would ask, but confirmation is disabled".into(),
        }
    }
}

impl ArgumentProblem {
    fn render(&self, audience: Audience) -> String {
        match self {
            Self::ShadowedBy(name) => {
                format!("a server may read {} in its place", name.render(audience))
            }
            Self::LoneSurrogate => "it holds half of a surrogate pair".into(),
            Self::WrongShape { kind } => format!("it does not have the shape of a {kind}"),
            Self::CollectionOmitted => "it is omitted, so the call may reach any collection".into(),
            Self::UnknownBaseFolder => {
                "the map does not say where a relative path starts; give an absolute one".into()
            }
            Self::UnusableBaseArgument { argument } => {
                format!("it is relative to `{argument}`, which names no folder")
            }
            Self::OfKind(remark) => remark.render(audience).to_owned(),
        }
    }
}

impl Matched {
    fn render(&self, audience: Audience) -> String {
        match self {
            Self::WholeCall => "this call".into(),
            Self::Value(value) => value.render(audience),
            Self::PossiblyChanged(path) => {
                format!("{}, which the command may change", path.render(audience))
            }
            Self::Overwritten(path) => {
                format!(
                    "{}, which the line writes without reading",
                    path.render(audience)
                )
            }
            Self::Argument(name) => format!("`{name}`"),
        }
    }
}

fn needed(need: Need) -> &'static str {
    match need {
        Need::Credentials => "the user's credentials",
        Need::Privileges => "to change the system",
        Need::Services => "a service of this machine",
        Need::Desktop => "the user's desktop",
        Need::Processes => "the user's other processes",
    }
}

/// Names the grant, and the command that gives it.
fn missing_grant(
    agent: Option<&str>,
    capability: &str,
    collection: Option<&Quote>,
    audience: Audience,
) -> String {
    let mut grant = format!("`{capability}`");
    let mut command = format!("byleave grant {} {capability}", agent.unwrap_or("AGENT"));

    if let Some(collection) = collection {
        grant.push_str(" for the collection ");
        grant.push_str(&collection.render(audience));

        // The agent chose the name, and a person may paste the command into a shell.
        let name = collection.value(audience).filter(|name| is_plain(name));
        command.push_str(" --collection ");
        command.push_str(name.unwrap_or("NAME"));
    }

    format!("the agent has no grant {grant}; a person can give it with `{command}`")
}

/// Whether a shell reads the name as one word with no special meaning.
fn is_plain(name: &str) -> bool {
    let is_harmless = |character: char| character.is_alphanumeric() || "_-./".contains(character);

    name.len() <= MAX_NAME_IN_COMMAND && name.chars().all(is_harmless)
}
