//! Statements that steer the session and change no data: harmless settings, and the start and end
//! of a transaction.
//!
//! They are recognised by their exact tokens, because the parser drops words that matter, such as
//! the `GLOBAL` in `SET GLOBAL TRANSACTION`. Any other spelling is left to the parser, and counts
//! as a write.

use sqlparser::tokenizer::Token;

use super::Dialect;
use crate::kinds::lists;

/// Settings that only limit, tune or format the session's queries. None changes who the session
/// is, which table a name means, how SQL is read, or whether it may write.
const HARMLESS_SETTINGS: &str = "application_name bytea_output client_min_messages \
    cpu_index_tuple_cost cpu_operator_cost cpu_tuple_cost cte_max_recursion_depth \
    effective_cache_size enable_bitmapscan enable_hashagg enable_hashjoin enable_indexonlyscan \
    enable_indexscan enable_material enable_memoize enable_mergejoin enable_nestloop \
    enable_seqscan enable_sort extra_float_digits from_collapse_limit group_concat_max_len \
    idle_in_transaction_session_timeout innodb_lock_wait_timeout jit join_buffer_size \
    join_collapse_limit lock_timeout lock_wait_timeout max_execution_time \
    max_parallel_workers_per_gather max_statement_time optimizer_switch plan_cache_mode \
    random_page_cost seq_page_cost sort_buffer_size sql_big_selects statement_timeout time_zone \
    timezone transaction_timeout work_mem";

/// Settings that are harmless only to switch on.
const READ_ONLY_SETTINGS: &str = "default_transaction_read_only transaction_read_only tx_read_only";

/// In some other encodings, a byte of a character can look like a backslash.
const UTF8_NAMES: &str = "utf-8 utf8 utf8mb3 utf8mb4";

/// The options of a transaction that neither allow writing nor take locks.
const HARMLESS_MODES: [&[&str]; 8] = [
    &["isolation", "level", "read", "committed"],
    &["isolation", "level", "read", "uncommitted"],
    &["isolation", "level", "repeatable", "read"],
    &["isolation", "level", "serializable"],
    &["deferrable"],
    &["not", "deferrable"],
    &["with", "consistent", "snapshot"],
    &[","],
];

/// What one statement does to the session.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Control {
    /// It changes a harmless setting.
    Setting,
    /// `SET TRANSACTION READ ONLY`.
    MakeReadOnly,
    /// `BEGIN` with no word on writing.
    Begin,
    BeginReadOnly,
    /// `COMMIT` or `ROLLBACK`.
    End,
}

impl Control {
    /// `None` for a statement that is not certainly one of these.
    pub fn of(tokens: &[Token]) -> Option<Self> {
        const COMMANDS: &str = "abort begin commit end reset rollback set start";

        let Some(Token::Word(first)) = tokens.first() else {
            return None;
        };
        if !lists(COMMANDS, &first.value.to_ascii_lowercase()) {
            return None;
        }

        let words: Vec<String> = tokens.iter().map(word_of).collect::<Option<_>>()?;
        let words: Vec<&str> = words.iter().map(String::as_str).collect();

        match words.as_slice() {
            ["commit" | "rollback" | "end" | "abort"]
            | [
                "commit" | "rollback" | "end" | "abort",
                "work" | "transaction",
            ] => Some(Self::End),
            ["start", "transaction", modes @ ..]
            | ["begin", "deferred", "transaction", modes @ ..]
            | ["begin", "work" | "transaction" | "deferred", modes @ ..]
            | ["begin", modes @ ..] => {
                if is_read_only(modes)? {
                    Some(Self::BeginReadOnly)
                } else {
                    Some(Self::Begin)
                }
            }
            ["reset", name] if lists(HARMLESS_SETTINGS, name) => Some(Self::Setting),
            ["set", rest @ ..] => Self::of_set(rest),
            _ => None,
        }
    }

    /// Reads the words after `SET`.
    fn of_set(words: &[&str]) -> Option<Self> {
        let is_harmless = match without_scope(words) {
            ["transaction", modes @ ..] => {
                if is_read_only(modes)? {
                    return Some(Self::MakeReadOnly);
                }
                true
            }
            ["characteristics", "as", "transaction", modes @ ..] => is_read_only(modes).is_some(),
            ["time", "zone", _] => true,
            ["names", encoding] => lists(UTF8_NAMES, encoding),
            // MySQL takes several assignments at once.
            _ => words.split(|word| *word == ",").all(is_harmless_assignment),
        };

        if is_harmless {
            Some(Self::Setting)
        } else {
            None
        }
    }
}

/// Follows the transactions of one text, to tell whether steering them amounts to a write.
///
/// Many servers run each text inside a read-only transaction of their own. A text must not end
/// that one and go on without it, nor commit what an earlier text left open.
pub(super) struct Transactions {
    dialect: Dialect,
    state: State,
    is_harmless: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    NotBegun,
    Open,
    OpenReadOnly,
    Ended,
}

impl Transactions {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            state: State::NotBegun,
            is_harmless: true,
        }
    }

    /// Takes the next statement into account. `None` stands for any ordinary statement.
    pub fn advance(&mut self, control: Option<Control>) {
        match (self.state, control) {
            (_, Some(Control::BeginReadOnly)) | (State::Open, Some(Control::MakeReadOnly)) => {
                self.state = State::OpenReadOnly;
            }
            (State::Open | State::OpenReadOnly, Some(Control::End)) => self.state = State::Ended,
            (State::Ended, _) | (State::NotBegun, Some(Control::End)) => self.is_harmless = false,
            (_, Some(Control::Begin)) => {
                // In MySQL, beginning a transaction commits the one that is open.
                if self.dialect == Dialect::MySql {
                    self.is_harmless = false;
                }
                self.state = State::Open;
            }
            (_, None | Some(Control::Setting | Control::MakeReadOnly)) => {}
        }
    }

    /// Whether the whole text's use of transactions counts as a write. Leaving one open does,
    /// unless it is read-only, since it would silently take in the changes of later calls.
    pub fn count_as_write(&self) -> bool {
        !self.is_harmless || self.state == State::Open
    }
}

/// A token's text in lower case, if it is a word, a literal or one of a few signs.
fn word_of(token: &Token) -> Option<String> {
    match token {
        Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_ascii_lowercase()),
        Token::SingleQuotedString(text) => Some(text.to_ascii_lowercase()),
        Token::Number(..) | Token::Comma | Token::Eq | Token::Period => Some(token.to_string()),
        _ => None,
    }
}

/// Whether a transaction's options include `READ ONLY`. `None` if any other is not harmless.
fn is_read_only(mut modes: &[&str]) -> Option<bool> {
    let mut is_read_only = false;

    while !modes.is_empty() {
        if let ["read", "only", rest @ ..] = modes {
            is_read_only = true;
            modes = rest;
            continue;
        }

        modes = HARMLESS_MODES
            .iter()
            .find_map(|mode| modes.strip_prefix(*mode))?;
    }

    Some(is_read_only)
}

/// Drops a leading word that limits a setting to this session. `GLOBAL` stays, and fits nothing.
fn without_scope<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    match words {
        ["@@session" | "@@local", ".", rest @ ..] | ["session" | "local", rest @ ..] => rest,
        _ => words,
    }
}

fn is_harmless_assignment(words: &[&str]) -> bool {
    let [name, "=" | "to", value] = without_scope(words) else {
        return false;
    };
    let name = name.strip_prefix("@@").unwrap_or(name);

    lists(HARMLESS_SETTINGS, name)
        || (lists(READ_ONLY_SETTINGS, name) && matches!(*value, "on" | "true" | "1"))
        || (name == "client_encoding" && lists(UTF8_NAMES, value))
}
