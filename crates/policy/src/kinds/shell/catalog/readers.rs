//! Programs that only read, unless an option says otherwise.

use super::Meaning::{
    ChangesSystem, InPlace, InputFile, NameAndInputFile, NameAndValue, NamesOnly, Opaque,
    OptionalValue, OutputFile, Pattern, PatternFile, Recursive, RecursiveThroughLinks, Switch,
    Value,
};
use super::Operands::{DateFormats, Listed, PatternThenRead, Read, ReadThenWritten, Text};
use super::{Descent, Language, OptionTable, Program};

pub const PROGRAMS: &[Program] = &[
    // These open no file.
    Program::routine(": basename dirname echo expr false seq sleep tr true", Text),
    Program::routine("arch groups id nproc pwd tty type uname which whoami", Text),
    Program::routine("date", DateFormats).options(&[
        ("-s --set", ChangesSystem),
        ("-f --file", InputFile),
        ("-d --date -r --reference --rfc-3339", Value),
        ("-I --iso-8601", OptionalValue),
    ]),
    // These look at names and sizes.
    Program::routine("df ls readlink realpath", Listed),
    Program::routine("stat", Listed).options(&[("-c --format --printf", Value)]),
    Program::routine("du", Listed).options(&[
        ("-X --exclude-from", InputFile),
        ("--files0-from", Opaque),
        ("--exclude", Switch),
    ]),
    Program::routine("tree", Listed).options(&[
        ("-o -R --fromfile --gitfile --infofile", Opaque),
        ("--hintro --houtro", Opaque),
        ("--info", Switch),
    ]),
    // These read contents.
    Program::routine("cat cmp column comm expand fold nl od paste rev tac", Read),
    Program::routine("head tail", Read).options(&[("-c --bytes -n --lines", Value)]),
    Program::routine("wc", Read).options(&[("--files0-from", Opaque)]),
    Program::routine("cut", Read).options(&[
        ("-b --bytes -c --characters -f --fields", Value),
        ("-d --delimiter --output-delimiter", Value),
    ]),
    Program::routine("cksum md5sum sha1sum sha256sum sha512sum shasum", Read)
        .options(&[("-c --check", Opaque)]),
    Program::routine("file", Read).options(&[
        ("-C --compile -f --files-from -m --magic-file", Opaque),
        ("-z -Z --uncompress", Opaque),
    ]),
    Program::routine("base64", Read).options(&[
        ("--input", InputFile),
        ("-o --output", OutputFile),
        ("-w --wrap", Value),
    ]),
    Program::routine("diff", Read)
        .descends(Descent::AlwaysThroughLinks)
        .options(&[
            ("-r --recursive", RecursiveThroughLinks),
            ("-X --exclude-from", InputFile),
            ("--from-file --to-file -l --paginate", Opaque),
            ("-C -D -F -I -L -S -U -W -x --exclude --label", Value),
        ]),
    Program::routine("sort", Read).options(&[
        ("-o --output", OutputFile),
        ("--random-source", InputFile),
        ("-T --temporary-directory", Opaque),
        ("--compress-program --files0-from", Opaque),
        ("-k --key -t --field-separator -S --buffer-size", Value),
        ("--batch-size --parallel --sort", Value),
    ]),
    Program::routine("uniq", ReadThenWritten)
        .options(&[("-f --skip-fields -s --skip-chars -w --check-chars", Value)]),
    Program::new("less more strings", Read).options(&[("-o -O --log-file", Opaque)]),
    Program::routine("hexdump", Read).options(&[
        ("-f --format-file", InputFile),
        ("-e --format -n --length -s --skip", Value),
    ]),
    Program::routine("xxd", ReadThenWritten)
        .ignoring_rest_of_option()
        .options(&[("-c -g -l -n -o -s", Value)]),
    // These take a pattern or a script.
    Program::routine("grep egrep fgrep", PatternThenRead(Language::Grep)).options(GREP),
    Program::routine("rg", PatternThenRead(Language::Ripgrep))
        .descends(Descent::Always)
        .options(RIPGREP),
    Program::routine("sed", PatternThenRead(Language::Sed)).options(&[
        ("-e --expression", Pattern),
        ("-i -I --in-place", InPlace),
        ("-f --file", Opaque),
        // `-l` takes a value in GNU's `sed`, and none in BSD's.
        ("-l --line-length", Opaque),
    ]),
    Program::routine("awk gawk mawk", PatternThenRead(Language::Awk)).options(&[("-F -v", Value)]),
    Program::routine("jq", PatternThenRead(Language::Jq)).options(&[
        ("-f --from-file -L --library-path --run-tests", Opaque),
        ("--arg --argjson", NameAndValue),
        ("--argfile --rawfile --slurpfile", NameAndInputFile),
        ("--indent", Value),
        ("--slurp", Switch),
    ]),
];

/// This includes the options of ugrep, which some clients run under the name `grep`.
const GREP: OptionTable = &[
    ("-e --regexp", Pattern),
    ("-f --file", PatternFile),
    ("-r --recursive", Recursive),
    ("-R -S --dereference-recursive", RecursiveThroughLinks),
    ("--exclude-from", InputFile),
    ("-A --after-context -B --before-context -C --context", Value),
    ("-m --max-count -D --devices -X --label", Value),
    ("--include --exclude --exclude-dir", Value),
    ("--binary-files --group-separator", Value),
    ("--binary", Switch),
    ("-d --directories --include-from --from", Opaque),
    ("--filter --config --save-config", Opaque),
    ("--pager --view -Q --query", Opaque),
];

const RIPGREP: OptionTable = &[
    ("-e --regexp", Pattern),
    ("-f --file", PatternFile),
    ("--files --type-list", NamesOnly),
    ("-L --follow", RecursiveThroughLinks),
    ("--ignore-file", InputFile),
    ("--pre --hostname-bin", Opaque),
    ("-A --after-context -B --before-context -C --context", Value),
    ("-g --glob --iglob --pre-glob", Value),
    ("-t --type -T --type-not --type-add --type-clear", Value),
    ("-d --max-depth --maxdepth --max-filesize", Value),
    ("-m --max-count -M --max-columns -j --threads", Value),
    ("-r --replace -E --encoding --engine --generate", Value),
    ("--color --colors --hyperlink-format --sort --sortr", Value),
    ("--context-separator --path-separator", Value),
    ("--field-context-separator --field-match-separator", Value),
    ("--dfa-size-limit --regex-size-limit", Value),
    ("--ignore", Switch),
];
