//! `find`, whose arguments are a small language of their own.

use super::expand::Arg;
use super::run::Call;
use super::{Access, Shell, wrappers};
use crate::kinds::lists;

const RUNNING: &str = "-exec -execdir -ok -okdir";
const WRITING: &str = "-fls -fprint -fprint0 -fprintf";
const WITH_VALUE: &str = "-amin -anewer -atime -cmin -cnewer -ctime -fstype -gid -group -ilname -iname -inum -ipath \
    -iregex -iwholename -links -lname -maxdepth -mindepth -mmin -mtime -name -path -perm -printf -regex -regextype \
    -samefile -size -type -uid -user -wholename -xtype";

impl Shell<'_> {
    /// Says whether it only lists.
    pub(super) fn find(&mut self, call: Call) -> bool {
        let is_option = |arg: &&Arg| lists("-H -L -P -E -X -d -s -x --", &arg.text);
        let args = call
            .rest()
            .get(call.rest().iter().take_while(is_option).count()..)
            .unwrap_or_default();
        let count = args
            .iter()
            .take_while(|arg| !is_primary(arg) && !lists("( !", &arg.text))
            .count();
        let (here, (roots, expression)) = ([Arg::new(".", None)], args.split_at(count));
        let has = |names: &str| expression.iter().any(|arg| lists(names, &arg.text));
        let (deletes, follows) = (
            has("-delete"),
            has("-follow") || call.rest().iter().any(|arg| arg.is("-L")),
        );
        let is_opaque = has("-files0-from -f")
            || (deletes && follows)
            || args.iter().any(|arg| arg.unknown.is_some());
        if is_opaque {
            self.doubt("where `find` looks and what it does is known only when the line runs");
        }
        for root in if roots.is_empty() { &here } else { roots }
            .iter()
            .chain(stray_words(expression))
        {
            self.file(
                root,
                call.folder,
                if deletes { Access::Write } else { Access::List },
                deletes,
            );
            if follows {
                self.follow_links(&call.folder.join(&root.text));
            }
        }
        for (at, arg) in expression.iter().enumerate() {
            let after = &expression[at + 1..];
            if lists(RUNNING, &arg.text) && self.spend(after.len()) {
                let outer = self.touched.enter(true);
                self.run(Call {
                    args: &wrappers::with_input(command(after), Some(&Arg::new("{}", None))),
                    ..call
                });
                self.touched.is_out_of_turn = outer;
            } else if let (true, Some(file)) = (lists(WRITING, &arg.text), after.first()) {
                self.file(file, call.folder, Access::Write, false);
            }
        }
        if has("-execdir -okdir") {
            self.doubt("`find -execdir` runs in folders that are known only when the line runs");
        }
        !is_opaque && !deletes && !has(RUNNING) && !has(WRITING)
    }
}

fn is_primary(arg: &Arg) -> bool {
    arg.text.starts_with('-') && arg.text != "-"
}

/// What follows `-exec`, up to its end.
fn command(after: &[Arg]) -> &[Arg] {
    let ends = |end: usize| {
        after[end].is(";") || (after[end].is("+") && end > 0 && after[end - 1].is("{}"))
    };
    &after[..(0..after.len())
        .find(|&end| ends(end))
        .unwrap_or(after.len())]
}

/// The words that no primary takes. Some `find`s search them too, and all do after an option such as `-O3`.
fn stray_words(mut expression: &[Arg]) -> Vec<&Arg> {
    let mut strays = Vec::new();
    while let [first, after @ ..] = expression {
        let taken = match first.text.as_str() {
            "-fprintf" => 2,
            name if lists(RUNNING, name) => command(after).len() + 1,
            name => usize::from(
                lists(WITH_VALUE, name) || lists(WRITING, name) || name.starts_with("-newer"),
            ),
        };
        strays.extend((!is_primary(first) && !lists("( ) ! ,", &first.text)).then_some(first));
        expression = after.get(taken..).unwrap_or_default();
    }
    strays
}
