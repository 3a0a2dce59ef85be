//! A map file as it is typed. The comments here become the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{self, Deserializer};

use super::period::{Period, Rate};
use super::values::{Data, Names, Spanned};
use super::words::{
    ClientFeature, Confirmation, Credential, Kind, Outside, ResultKind, SqlAccess, Work,
};
use crate::examples::ExampleFile;
use crate::kinds::sql::Database;
use crate::settings::{JournalSettings, LogSettings, NotifySettings, OAuthSettings, ServerOAuth};
use crate::{Effect, Verdict};

/// What each tool may reach, whether it asks, who approves, what is logged, and what happens on
/// failure.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "byleave.toml")]
pub(crate) struct MapFile {
    /// Who is asked: any one of these people. Without it, the caller's own person.
    pub approver: Option<Spanned<Names>>,
    pub confirmation: Option<Spanned<Confirmation>>,
    /// Claude Code settings files whose `permissions` count as rules of this file.
    pub include: Vec<Spanned<String>>,
    pub servers: BTreeMap<String, Spanned<ServerFile>>,
    pub permissions: PermissionsFile,
    pub hooks: Vec<Spanned<HookFile>>,
    pub approval: ApprovalFile,
    /// Once any role is defined, a person may use only what one of their roles lists.
    pub roles: BTreeMap<String, Spanned<RoleFile>>,
    pub people: BTreeMap<String, Spanned<PersonFile>>,
    /// Example calls for `byleave test`.
    pub tests: Vec<Spanned<ExampleFile>>,
    pub oauth: Option<Spanned<OAuthSettings>>,
    pub notify: Option<Spanned<NotifySettings>>,
    pub log: Option<Spanned<LogSettings>>,
    pub journal: Option<Spanned<JournalSettings>>,
}

/// One server: how to reach it, what it may touch, and a row for each of its tools.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Server")]
pub(crate) struct ServerFile {
    /// The program of a stdio server.
    pub command: Option<String>,
    pub args: Option<Vec<String>>,
    /// Values may hold `${secret:NAME}` and `${env:NAME}`.
    pub env: Option<BTreeMap<String, String>>,
    pub cwd: Option<String>,
    /// The address of an HTTP server.
    pub url: Option<String>,
    /// Values may hold `${secret:NAME}` and `${env:NAME}`.
    pub headers: Option<BTreeMap<String, String>>,
    pub oauth: Option<ServerOAuth>,
    /// The server is a program that has the gate inside it as a library. It takes no `command`,
    /// `url`, `sandbox` or `reach`.
    pub embedded: bool,
    /// Whether the kernel confines a stdio server to its scope. On by default.
    pub sandbox: Option<bool>,
    /// The hosts that the server itself needs. For `builtin`, those to which contained commands
    /// may connect, and so may send anything.
    pub reach: Option<Vec<Spanned<String>>>,
    /// The folders and files that the server itself may read, and never change. They widen its
    /// sandbox, and not what its calls may name.
    pub reads: Option<Vec<Spanned<String>>>,
    /// Only for `builtin`: how a client's own edits and shell lines are governed. `ask` by default.
    pub work: Option<Spanned<Work>>,
    /// Only for `builtin`: the commands that run outside the sandbox unasked, such as
    /// `gh pr view *`.
    pub unconfined: Option<Vec<Spanned<String>>>,
    pub scope: Option<Spanned<ScopeFile>>,
    pub confirmation: Option<Confirmation>,
    /// Collections that vanish for everyone.
    pub hidden: Vec<String>,
    /// The folder against which the server reads relative paths.
    pub relative_to: Option<String>,
    pub dialect: Option<Database>,
    pub credential: Option<Credential>,
    /// Patterns of the resource URIs that are exposed. `*` is any text; `{collection}` is a
    /// collection's name.
    pub resources: Option<Vec<String>>,
    /// Patterns of the prompt names that are exposed.
    pub prompts: Option<Vec<String>>,
    /// What the server may ask of the client. Only `elicitation` by default.
    pub may_request: Option<Vec<ClientFeature>>,
    /// Whether it drives a browser or desktop, so that each approval needs the passkey or
    /// passphrase afresh.
    pub drives_screen: bool,
    /// The `mode` of those rows that give none.
    pub mode: Option<Spanned<Verdict>>,
    /// The `approver` of those rows that give none.
    pub approver: Option<Spanned<Names>>,
    /// The `capability` of those rows that change data and give none.
    pub capability: Option<String>,
    /// What is redacted in all of its rows.
    pub log: Option<LogFile>,
    /// The `timeout` of those rows that give none.
    pub timeout: Option<Period>,
    /// The `idempotent` of those rows that give none.
    pub idempotent: Option<bool>,
    /// The `rate` of those rows that give none.
    pub rate: Option<Rate>,
    /// One row for each tool. A tool with no row is hidden.
    pub tools: BTreeMap<String, Spanned<RowFile>>,
}

/// One tool: what it does, and how its arguments are judged.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Row")]
pub(crate) struct RowFile {
    /// What the tool does. Required, except where a row narrows that of a higher level.
    pub effect: Option<Effect>,
    /// Adds an effect when its CEL condition holds.
    pub effect_when: BTreeMap<Effect, Spanned<String>>,
    /// Counts as a rule. When no rule matches, reads run and all else asks.
    pub mode: Option<Spanned<Verdict>>,
    /// From selector (`to`, `paths[]`, `files[].path`) to kind.
    pub arguments: Option<BTreeMap<String, Spanned<Kind>>>,
    /// From selector in the result to what is found there.
    pub results: Option<BTreeMap<String, Spanned<ResultKind>>>,
    /// Narrows the server's scope.
    pub scope: Option<Spanned<ScopeFile>>,
    /// The folder against which this tool reads relative paths, or the argument that names it:
    /// `${args.repo_path}`.
    pub relative_to: Option<String>,
    pub approver: Option<Spanned<Names>>,
    /// The grant that an agent needs, in place of the effect's name.
    pub capability: Option<String>,
    pub log: Option<LogFile>,
    /// How long a call may take. The default is five minutes.
    pub timeout: Option<Period>,
    /// Whether a call may be retried. Only reads by default.
    pub idempotent: Option<bool>,
    /// How often each agent may call the tool.
    pub rate: Option<Rate>,
    /// Arguments that byleave sets, and removes from the listed schema.
    pub force: BTreeMap<String, Data>,
    /// A read whose result must not change between approval and running.
    pub guard: Option<Spanned<TemplateFile>>,
    /// The call that takes this one back when a later step of a plan fails.
    pub undo: Option<Spanned<TemplateFile>>,
    /// A guessed row. It asks until a person removes this mark.
    pub drafted: bool,
}

/// What the arguments of a server or a row may name.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Scope")]
pub(crate) struct ScopeFile {
    /// Folders and files. Relative ones start from this file's folder. `${project}` is the calling
    /// client's project.
    pub paths: Option<Vec<Spanned<String>>>,
    /// `example.com`, `*.example.com` or `localhost:3000`.
    pub hosts: Option<Vec<Spanned<String>>>,
    pub sql: Option<SqlAccess>,
    pub tables: Option<Vec<String>>,
    /// Addresses, domains and channels.
    pub recipients: Option<Vec<Spanned<String>>>,
    /// Names, in which `*` is any text.
    pub collections: Option<Vec<String>>,
    pub outside: Option<Outside>,
}

/// What the log keeps of a call.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "RowLog")]
pub(crate) struct LogFile {
    /// Selectors of the arguments whose values stay out of the log.
    pub redact: Vec<Spanned<String>>,
}

/// A call whose arguments are filled in from another call.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Call")]
pub(crate) struct TemplateFile {
    /// A tool of the same server.
    pub tool: String,
    /// Strings may hold `${args.NAME}`, and in an undo `${result.structuredContent.NAME}`.
    #[serde(default)]
    pub arguments: BTreeMap<String, Data>,
}

/// Rules in Claude Code's syntax. Any deny wins, then any ask, then allow.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Permissions")]
pub(crate) struct PermissionsFile {
    pub deny: Vec<Spanned<RuleFile>>,
    pub ask: Vec<Spanned<RuleFile>>,
    pub allow: Vec<Spanned<RuleFile>>,
}

/// A rule, which may have a condition.
#[derive(JsonSchema)]
#[schemars(untagged, rename = "Rule")]
pub(crate) enum RuleFile {
    Plain(String),
    Conditional(ConditionalRule),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ConditionalRule {
    pub tool: String,
    /// CEL, over `args`, `server`, `tool`, `person` and `agent`.
    pub when: Option<String>,
}

/// A PreToolUse hook.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Hook")]
pub(crate) struct HookFile {
    /// Names such as `mcp__files__write_file` with `|` between them, or a regular expression. All
    /// tools by default.
    pub matcher: Option<String>,
    /// A program and its arguments, run in this file's folder.
    pub command: Option<Vec<String>>,
    /// An address to post to.
    pub url: Option<String>,
    pub headers: Option<BTreeMap<String, String>>,
    /// After this long the call is denied. 30 seconds by default.
    pub timeout: Option<Period>,
}

/// The limits on requests that wait for a person.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Approval")]
pub(crate) struct ApprovalFile {
    /// How long a call is held. `"0s"` answers at once.
    pub wait: Option<Period>,
    /// How long a request may wait, and then how long its approval lasts.
    pub expires: Option<Period>,
    /// How many requests of one agent may wait at a time.
    pub max_pending: Option<usize>,
}

/// A set of tools and collections that a person may use.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Role")]
pub(crate) struct RoleFile {
    /// Names such as `mcp__kb__search`, `mcp__kb` or `search`, in which `*` is any text.
    pub tools: Vec<String>,
    /// All collections by default.
    pub collections: Option<Vec<String>>,
    /// Properties that this role can neither read nor set: `salary`, or `employees.salary` for one
    /// collection.
    #[serde(default)]
    pub hide: Vec<String>,
    /// Anyone whose token names one of these groups has the role.
    #[serde(default)]
    pub groups: Vec<String>,
}

/// The roles and the id of one person.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Person")]
pub(crate) struct PersonFile {
    pub roles: Vec<Spanned<String>>,
    /// What servers call this person: the value of an `owner` argument under `owndata`.
    pub id: Option<Data>,
}

/// The JSON Schema of `byleave.toml`.
pub fn json_schema() -> serde_json::Value {
    // Editors' TOML support knows this draft best.
    schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<MapFile>()
        .into()
}

/// This is written by hand, because an untagged enum would hide which key of a table is wrong.
impl<'de> Deserialize<'de> for RuleFile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = RuleFile;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(r#"a rule in quotes or { tool = "…", when = "…" }"#)
            }

            fn visit_str<E>(self, text: &str) -> Result<RuleFile, E> {
                Ok(RuleFile::Plain(text.into()))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<RuleFile, A::Error> {
                Deserialize::deserialize(de::value::MapAccessDeserializer::new(table))
                    .map(RuleFile::Conditional)
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}
