//! Why a call got its verdict.
//!
//! A reason is data until someone needs to read it. Only then does it become a sentence, and the
//! [`Audience`] decides whether that sentence may quote the values that the row redacts.

mod quote;
mod wording;

pub(crate) use self::quote::Logging;
pub use self::quote::{Quote, Remark};
use crate::kinds::shell::Need;
use crate::{EarlierCall, Effect, Origin, Unjournalled, Verdict};

/// Who will read a reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// The agent that made the call. An approver and `byleave explain` see the same.
    Agent,
    /// The log, which must not hold what the row redacts.
    Log,
}

/// One finding about a call, with the verdict that it stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub verdict: Verdict,
    pub cause: Cause,
    /// The line of the map that is responsible, if one is.
    pub origin: Option<Origin>,
}

/// What was found. A `rule` is spelled as people are shown it, with its backticks and condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The map has no server of this name.
    UnknownServer { server: String },
    /// The server has no row for the tool.
    NoRow { server: String, tool: String },
    /// The tool has a row, but no pinned definition.
    NotPinned { tool: String },
    /// The row names an argument that the pinned schema lacks. `mistake` says which.
    RowMisfitsSchema { mistake: String },
    /// A deny rule matches every possible call of the tool.
    HiddenByRule { rule: String },
    /// The agent's pairing does not include the server.
    NotPaired { server: String },
    /// The server is written with `${project}`, and the client has none.
    NoProject { server: String },
    /// The map defines roles, and none of the person's lists the tool.
    NoRole { person: String, tool: String },
    /// The tool changes data, and the connection is readonly.
    HiddenByReadonly { tool: String },
    /// The connection is limited to its own data, and the tool has no owner argument.
    HiddenByOwndata { tool: String },

    /// The call is of a prompt, resource or task that the map exposes.
    Exposed,
    /// The call is a plan.
    Plan,
    /// The call is a change, and an identical one has been sent before.
    Repeats(EarlierCall),
    /// The call changes files, and the journal cannot keep their earlier state.
    Unjournalled(Unjournalled),

    /// An argument holds a value that is never accepted.
    RefusedArgument {
        argument: String,
        problem: ArgumentProblem,
    },
    /// What an argument would do cannot be worked out.
    UnanalysableArgument {
        argument: String,
        problem: ArgumentProblem,
    },

    /// The call names an address at which byleave itself listens.
    OwnAddress(Quote),
    /// The call names one of byleave's own files.
    OwnFile(Quote),
    /// The call searches or changes a folder that contains byleave's own.
    ContainsOwnFiles(Quote),
    /// The call changes a file that some program later runs or takes its settings from.
    RunsAsCode(Quote),
    /// The call changes a file, and it cannot be told whether Git runs that file as a hook.
    UnreadableGitSettings { error: String },

    /// The arguments give the call this effect, and the connection is readonly.
    ChangeOnReadonly(Effect),
    /// A collection is hidden, out of scope or beyond the caller's roles. The three cases share
    /// one cause so that a caller cannot tell them apart.
    CollectionUnavailable(Quote),
    /// A table is hidden or out of scope.
    TableUnavailable(Quote),
    /// The call uses a property that the caller's roles hide.
    PropertyUnavailable { property: String },
    /// SQL packs or renames the columns of a table in which the caller's roles hide some.
    HiddenColumnsUnnamed,
    /// The agent lacks a capability, or lacks it for one collection.
    MissingGrant {
        agent: Option<String>,
        capability: String,
        collection: Option<Quote>,
    },

    /// A path is beneath none of a scope's `roots`.
    PathOutsideScope {
        path: Quote,
        roots: Vec<String>,
        /// Whether the path may be outside only because it was read from the server's working
        /// folder.
        may_be_relative: bool,
    },
    /// A shell line touches a file, and no scope of its row has `paths`.
    NoPathsInScope(Quote),
    /// An address is not among a scope's hosts.
    HostOutsideScope(Quote),
    /// A recipient is not among a scope's recipients.
    RecipientOutsideScope(Quote),
    /// The SQL writes, and a scope allows only reading.
    SqlWritesInReadScope,
    /// An address that no scope bounds is on this machine or a private network.
    PrivateAddress(Quote),

    /// A deny or ask rule matches.
    RuleMatches {
        verdict: Verdict,
        rule: String,
        matched: Matched,
        /// Why the rule's condition could not be evaluated, which counts as a match.
        failed_condition: Option<Box<Remark>>,
    },
    /// A command has words that are known only when it runs, and a rule could match them.
    RuleMayMatch { rule: String, command: Quote },
    /// A folder that is searched or moved whole contains a path that a rule matches.
    RuleMatchesInTree {
        argument: String,
        path: Quote,
        verdict: Verdict,
        rule: String,
    },
    /// Such a folder could not be searched for paths that rules match.
    UnsearchableTree { argument: String, problem: Remark },
    /// A file of the calling client may hold a rule against the line, and cannot be read.
    UnreadableClientRules { problem: String },
    /// The line does more than read, and the person has put the client in this mode.
    ClientOnlyReads { mode: String },
    /// An allow rule covers the call, or one command of it.
    AllowedByRule { rule: String },
    /// The row's `mode` gives this verdict.
    Mode(Verdict),
    /// The row is still marked as a draft.
    Drafted,
    /// A hook gave this verdict. `hook` is the `file:line` that declares it.
    Hook {
        verdict: Verdict,
        remark: Option<Remark>,
        hook: String,
    },

    /// A command of the line needs something that the sandbox does not give.
    MustLeave { command: Quote, need: Need },
    /// The agent asks for the line to run outside the sandbox.
    AsksToLeave,
    /// There is no sandbox for the line. `why` says what to do about that.
    CannotContain { why: String },
    /// The line uses a place that cannot be shown in the sandbox, such as the whole home folder.
    CannotOpen(Quote),
    /// A line that leaves the sandbox would run these hooks and scripts of the project.
    RunsProjectCode(Vec<Quote>),
    /// A line that leaves the sandbox would push to these repositories.
    PushesTo(Vec<Quote>),
    /// An approval lets a contained line read and change these paths.
    Opens { read: Vec<Quote>, write: Vec<Quote> },
    /// A contained command connects to a host and port that `reach` does not cover.
    NewHost(Quote),
    /// `reach` covers the host.
    InReach,
    /// `unconfined` matches every command of the line.
    Unconfined,
    /// The line runs in the sandbox, and nothing objects to it.
    Contained,
    /// The call only edits files in its scope, under `work = "contained"`.
    EditInScope,
    /// Nothing objects to the call, under `work = "client"`.
    LeftToClient,

    /// The call has an effect that no rule can allow.
    AlwaysAsks(Effect),
    /// The call has these effects beyond reading, and no rule allows it.
    NoRuleAllowsChange(Vec<Effect>),
    /// A shell line has these effects beyond reading, and no rule allows this command of it.
    NoRuleAllowsCommand {
        effects: Vec<Effect>,
        command: Quote,
    },
    /// The call fetches an address that no scope bounds and no rule allows.
    NoRuleAllowsAddress,
    /// The call only reads, and nothing objects to it.
    OnlyReads,
    /// The call would ask, but the server has `confirmation = "disabled"`.
    ConfirmationDisabled,
}

/// What is wrong with the value of one argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ArgumentProblem {
    /// An undeclared argument has the same name in another case.
    ShadowedBy(Quote),
    /// The text holds half of a UTF-16 surrogate pair.
    LoneSurrogate,
    /// The value is not text, or a list of texts, as this `kind` of argument must be.
    WrongShape { kind: String },
    /// No collection is named.
    CollectionOmitted,
    /// A path is relative, and the map does not say to what.
    UnknownBaseFolder,
    /// A path is relative to another argument, which names no folder.
    UnusableBaseArgument { argument: String },
    /// The reader of this [kind](crate::kinds) of argument found a problem.
    OfKind(Remark),
}

/// The part of a call that a deny or ask rule matches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Matched {
    /// The rule has no pattern, so it matches the call as a whole.
    WholeCall,
    /// A path, command, address or other value.
    Value(Quote),
    /// A path that is named by a command which is not known to leave it unchanged.
    PossiblyChanged(Quote),
    /// A path that a `Read` rule matches, and that a shell line writes without reading it.
    Overwritten(Quote),
    /// The argument of this name, by a `name:value` pattern.
    Argument(String),
}

impl Reason {
    /// The reason as a sentence, followed by its file and line if it has them.
    pub fn render(&self, audience: Audience) -> String {
        let sentence = self.cause.render(audience);

        match &self.origin {
            Some(origin) => format!("{sentence} ({origin})"),
            None => sentence,
        }
    }

    pub(crate) fn new(verdict: Verdict, cause: Cause) -> Self {
        Self {
            verdict,
            cause,
            origin: None,
        }
    }

    pub(crate) fn allow(cause: Cause) -> Self {
        Self::new(Verdict::Allow, cause)
    }

    pub(crate) fn ask(cause: Cause) -> Self {
        Self::new(Verdict::Ask, cause)
    }

    pub(crate) fn deny(cause: Cause) -> Self {
        Self::new(Verdict::Deny, cause)
    }

    /// Names the line of the map that is responsible.
    pub(crate) fn at(mut self, origin: &Origin) -> Self {
        self.origin = Some(origin.clone());
        self
    }
}
