//! Programs that change the files that they name.

use super::Meaning::{
    InputFile, MakesLinks, Opaque, OutputFile, OutputFileOrStdout, Recursive,
    RecursiveThroughLinks, Switch, TargetFolder, Value,
};
use super::Operands::{
    Addresses, ModeThenWritten, Overwritten, OwnerThenWritten, Transferred, Written,
};
use super::{Descent, OptionTable, Program, Transfer};

pub const PROGRAMS: &[Program] = &[
    Program::new("tee", Overwritten),
    Program::new("mkdir", Overwritten).options(&[("-m --mode", Value)]),
    Program::new("touch", Overwritten).options(&[("-d --date -r --reference -t --time", Value)]),
    Program::new("truncate", Written).options(&[("-s --size -r --reference", Value)]),
    Program::new("rm", Written).options(&[("-r -R --recursive", Recursive)]),
    Program::new("rmdir shred unlink", Written),
    Program::new("chmod", ModeThenWritten).options(CHANGE_ATTRIBUTES),
    Program::new("chgrp chown", OwnerThenWritten).options(CHANGE_ATTRIBUTES),
    Program::new("cp", Transferred(Transfer::Copy)).options(&[
        ("-r -R --recursive -a --archive", Recursive),
        // These descend nowhere, but they copy links as descending does.
        ("-d -P --no-dereference", Recursive),
        ("-L --dereference", RecursiveThroughLinks),
        ("-l --link -s --symbolic-link", MakesLinks),
        ("-t --target-directory", TargetFolder),
        ("-S --suffix --parents", Opaque),
    ]),
    Program::new("mv", Transferred(Transfer::Move))
        .descends(Descent::Always)
        .options(MOVE_OR_LINK),
    Program::new("ln", Transferred(Transfer::Link)).options(MOVE_OR_LINK),
    Program::new("curl", Addresses).options(CURL),
    Program::new("wget", Addresses).options(&[
        ("-O --output-document -o -a", OutputFileOrStdout),
        ("-P --directory-prefix", OutputFile),
        ("-i", InputFile),
        ("-e --execute --use-askpass --config", Opaque),
        ("--content-disposition --trust-server-names", Opaque),
        ("-t -T -U", Value),
    ]),
];

const CHANGE_ATTRIBUTES: OptionTable = &[("-R --recursive", Recursive), ("-L --reference", Opaque)];

const MOVE_OR_LINK: OptionTable = &[
    ("-t --target-directory", TargetFolder),
    ("-S --suffix", Opaque),
];

const CURL: OptionTable = &[
    ("-o --output -D --dump-header", OutputFileOrStdout),
    ("-c --cookie-jar --etag-save", OutputFileOrStdout),
    ("--trace --trace-ascii --stderr", OutputFileOrStdout),
    ("--libcurl --hsts --alt-svc", OutputFileOrStdout),
    ("-T --upload-file", InputFile),
    ("-K --config --output-dir -J --remote-header-name", Opaque),
    ("--remote-name", Switch),
    ("-A -b -C -d -e -E -F -H -m -r", Value),
    ("-u -U -w -x -X -y -Y -z", Value),
    ("--cookie", Switch),
];
