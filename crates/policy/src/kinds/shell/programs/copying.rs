//! Commands such as `tar cf` and `rsync -a`, which change one operand and only read the others.

use crate::kinds::shell::Access;
use crate::kinds::shell::analyser::Analyser;
use crate::kinds::shell::catalog::tools::{COPIERS, Copier, Destination};
use crate::kinds::shell::command::{Behaviour, Invocation};
use crate::kinds::shell::expansion::Arg;
use crate::kinds::shell::files::Extent;

impl Analyser<'_> {
    /// Records the files of a plain use of a copier. Returns `None` for any other command.
    pub(super) fn follow_copier(&mut self, invocation: Invocation) -> Option<Behaviour> {
        let copier = COPIERS
            .iter()
            .find(|copier| copier.name == invocation.program())?;

        let operands = plain_operands(copier, invocation)?;
        let (destination, sources) = match copier.destination {
            Destination::First => operands.split_first()?,
            Destination::Last => operands.split_last()?,
        };

        let folder = invocation.folder;
        self.record_possible_changes(std::slice::from_ref(destination), folder);
        for source in sources {
            self.record_file(source, folder, Access::Mention, Extent::Tree);
        }
        Some(Behaviour::DoesMore)
    }
}

/// The operands, if they follow one cluster of known letters and no other option is given.
fn plain_operands<'a>(copier: &Copier, invocation: Invocation<'a>) -> Option<&'a [Arg]> {
    let (cluster, operands) = invocation.args().split_first()?;

    let letters = match cluster.value()?.strip_prefix('-') {
        Some(letters) => letters,
        None if copier.dash_is_optional => &cluster.text,
        None => return None,
    };
    let others = letters.strip_suffix(copier.last_letter)?;
    let is_known = |letter| copier.letters.contains(letter);

    // The order of a wildcard's names would decide which of them is the destination.
    let destination = match copier.destination {
        Destination::First => operands.first()?,
        Destination::Last => operands.last()?,
    };
    let is_plain = |operand: &Arg| !operand.is_dynamic() && !operand.text.starts_with('-');

    let is_plain_use = invocation.is_system_program()
        && invocation.assignments.is_empty()
        && !others.is_empty()
        && others.chars().all(is_known)
        && operands.iter().all(is_plain)
        && !destination.is_unordered;
    is_plain_use.then_some(operands)
}
