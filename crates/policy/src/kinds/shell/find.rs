//! `find`, whose arguments are a small language of their own.

use super::expand::Arg;
use super::run::Call;
use super::{Access, Shell, wrappers};
use crate::kinds::lists;

impl Shell<'_> {
    /// Says whether it only lists.
    pub(super) fn find(&mut self, call: Call) -> bool {
        let is_option = |arg: &&Arg| lists("-H -L -P -E -X -d -s -x --", &arg.text);
        let args = call.rest().get(call.rest().iter().take_while(is_option).count()..).unwrap_or_default();
        let count = args.iter().take_while(|arg| !arg.text.starts_with('-') && !lists("( !", &arg.text)).count();
        let (here, (roots, expression)) = ([Arg::new(".", None)], args.split_at(count));
        let has = |names: &str| expression.iter().any(|arg| lists(names, &arg.text));
        let is_opaque = has("-files0-from -f -D -O0 -O1 -O2 -O3") || args.iter().any(|arg| arg.unknown.is_some());
        if is_opaque {
            self.doubt("where `find` looks and what it does is known only when the line runs");
        }
        for root in if roots.is_empty() { &here } else { roots } {
            self.file(root, call.folder, if has("-delete") { Access::Write } else { Access::List }, has("-delete"));
        }
        for (at, arg) in expression.iter().enumerate() {
            let after = &expression[at + 1..];
            if lists("-exec -execdir -ok -okdir", &arg.text) && self.spend(after.len()) {
                let ends =
                    |end: usize| after[end].is(";") || (after[end].is("+") && end > 0 && after[end - 1].is("{}"));
                let command = &after[..(0..after.len()).find(|&end| ends(end)).unwrap_or(after.len())];
                self.run(Call { args: &wrappers::with_input(command, Some(&Arg::new("{}", None))), ..call });
            } else if let (true, Some(file)) = (lists("-fls -fprint -fprint0 -fprintf", &arg.text), after.first()) {
                self.file(file, call.folder, Access::Write, false);
            }
        }
        if has("-execdir -okdir") {
            self.doubt("`find -execdir` runs in folders that are known only when the line runs");
        }
        !is_opaque && !has("-delete -exec -execdir -ok -okdir -fls -fprint -fprint0 -fprintf")
    }
}
