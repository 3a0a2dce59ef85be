//! All that a call would reach and do, as the checks need to know it.

use std::collections::BTreeSet;
use std::path::Path;

use super::LayerCall;
use crate::kinds::path::Readings;
use crate::kinds::recipient::Recipient;
use crate::kinds::shell::{self, Access};
use crate::kinds::sql::{self, Dialect};
use crate::kinds::url::Address;
use crate::map::Kind;
use crate::reason::Logging;
use crate::selector::Selector;
use crate::{Effect, Quote, Reason, Subject};

/// What the arguments of one call turn out to mean.
#[derive(Default)]
pub(super) struct CallAnalysis<'a> {
    /// The effects that the call is known to have.
    pub effects: BTreeSet<Effect>,
    /// Those of them that its row gives it, whatever its shell line or SQL says.
    pub declared_effects: BTreeSet<Effect>,
    /// Whether some part of a shell line could not be followed.
    pub has_doubts: bool,
    /// Whether such a part may run commands that `commands` lacks.
    pub may_hide_commands: bool,
    /// Whether it is a shell line that runs in the sandbox.
    pub is_contained: bool,
    /// Whether SQL that could not be understood may write. That needs no grant, because a person
    /// decides.
    pub may_write: bool,
    /// Every judged value as text, with its kind.
    pub texts: Vec<(Kind, FromArgument<String>)>,
    pub files: Vec<File<'a>>,
    pub commands: Vec<FromArgument<shell::Command>>,
    /// The simple commands as they were typed.
    pub typed_commands: Vec<String>,
    pub addresses: Vec<FromArgument<Address>>,
    pub recipients: Vec<FromArgument<Recipient>>,
    pub statements: Vec<(Dialect, FromArgument<sql::Analysis>)>,
    /// Objections to values that are refused outright, or whose meaning cannot be told.
    pub problems: Vec<Reason>,
}

/// Something that was found in an argument, and whether the log may quote that argument.
pub(super) struct FromArgument<T> {
    pub value: T,
    pub logging: Logging,
}

/// A file or folder that the call names.
pub(super) struct File<'a> {
    pub argument: &'a Selector,
    pub logging: Logging,
    pub readings: Readings,
    pub access: Access,
    /// Whether all that is beneath it is searched, copied or removed too.
    pub is_tree: bool,
    /// Whether a shell line names it, as opposed to a path argument.
    pub is_in_shell: bool,
    /// Whether it is in the scope, or in a place that every contained command may use.
    pub is_exempt_from_scope: bool,
    /// Whether the sandbox judges a change to it more finely than its name allows.
    pub is_exempt_from_protection: bool,
}

impl<'a> CallAnalysis<'a> {
    /// Every effect that the call has or may have.
    pub fn worst_effects(&self) -> BTreeSet<Effect> {
        let mut effects = self.effects.clone();
        if self.may_write {
            effects.insert(Effect::Write);
        }
        effects
    }

    /// The values of all arguments of one kind.
    pub fn texts_of(&self, kind: Kind) -> impl Iterator<Item = &FromArgument<String>> {
        let of_kind = self.texts.iter().filter(move |(own, _)| *own == kind);
        of_kind.map(|(_, text)| text)
    }

    /// As [`texts_of`](Self::texts_of), but a list of recipients in one text is taken apart.
    pub fn single_values_of(&self, kind: Kind) -> Vec<FromArgument<String>> {
        if kind == Kind::Recipient {
            self.recipients.iter().map(FromArgument::to_text).collect()
        } else {
            self.texts_of(kind).map(FromArgument::to_text).collect()
        }
    }

    /// The files that must be in scope. One that an unfamiliar command merely mentions need not be.
    pub fn used_files(&self) -> impl Iterator<Item = &File<'a>> {
        let files = self.files.iter();
        files.filter(|file| file.access.is_certain())
    }

    /// Every path that the call may reach, with whether it may change what is there.
    pub fn named_paths(&self) -> impl Iterator<Item = (&Path, bool)> {
        self.files.iter().flat_map(|file| {
            let paths = file.reached();
            paths.map(|path| (path, file.may_be_changed()))
        })
    }

    pub fn changes_a_file(&self) -> bool {
        self.files.iter().any(File::is_changed)
    }

    /// Whether the call names an address and no scope has `hosts`. Only a client's own tools can
    /// have such a row.
    pub fn has_unbounded_address(&self, call: LayerCall) -> bool {
        !self.addresses.is_empty() && !call.tool.row.bounds(Kind::Url)
    }

    /// What the call reaches, for the approver.
    pub fn subjects(&self) -> Vec<Subject> {
        let mut subjects = Vec::new();

        for file in self.used_files() {
            for resolved in file.reached() {
                subjects.push(Subject::Path {
                    argument: file.argument.to_string(),
                    resolved: resolved.to_owned(),
                    changed: file.is_changed(),
                });
            }
        }
        for address in &self.addresses {
            subjects.push(Subject::Host(as_scope_entry(&address.value)));
        }
        for recipient in &self.recipients {
            subjects.push(Subject::Recipient(recipient.value.to_string()));
        }

        subjects
    }
}

impl<T: ToString> FromArgument<T> {
    pub fn quote(&self) -> Quote {
        self.logging.quote(self.value.to_string())
    }

    fn to_text(&self) -> FromArgument<String> {
        FromArgument {
            value: self.value.to_string(),
            logging: self.logging,
        }
    }
}

impl<'a> File<'a> {
    /// A single file that a path argument names.
    pub fn new(
        argument: &'a Selector,
        logging: Logging,
        readings: Readings,
        access: Access,
    ) -> Self {
        Self {
            argument,
            logging,
            readings,
            access,
            is_tree: false,
            is_in_shell: false,
            is_exempt_from_scope: false,
            is_exempt_from_protection: false,
        }
    }

    pub fn is_changed(&self) -> bool {
        self.access.is_change()
    }

    /// Whether it is changed, or is named by a command that may change it.
    pub fn may_be_changed(&self) -> bool {
        self.is_changed() || self.access == Access::MayChange
    }

    /// Every path that a server could end up using for it.
    pub fn reached(&self) -> impl Iterator<Item = &Path> {
        self.readings.reached(self.is_changed())
    }

    /// Quotes one of its paths, or a path beneath it.
    pub fn quote(&self, path: &Path) -> Quote {
        self.logging.quote_path(path)
    }
}

/// The address as `hosts` would list it: the host alone for plain HTTPS, and otherwise with its
/// scheme and port.
fn as_scope_entry(address: &Address) -> String {
    let url = address.url();

    if url.scheme() == "https" && url.port().is_none() {
        address.host()
    } else {
        address.to_string()
    }
}
