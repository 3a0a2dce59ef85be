//! The operands and options of familiar programs.

use super::options::Spec;

/// They open no file, whatever they are given.
pub const INERT: &str = ": arch basename dirname echo expr false groups id nproc pwd seq sleep tr true tty type uname which whoami";

#[derive(Clone, Copy, PartialEq)]
pub enum Operands {
    Listed,
    Read,
    /// A pattern or script, then files to read.
    Searched,
    /// A file to read, then one to write.
    Converted,
    Written,
    /// A mode or owner, then files to change.
    Altered,
    /// Sources, then where they go.
    Copied,
    Moved,
    Linked,
    /// Not files, as far as is known.
    Other,
}
use Operands::{Altered, Converted, Copied, Linked, Listed, Moved, Other, Read, Searched, Written};

/// With the options of ugrep, which some clients run under this name.
const GREP: &str = "-e? --regexp? -f^ --file^ -r* --recursive* -R@ -S@ --dereference-recursive@ -A= -B= -C= -m= -D= \
    -X= -d! --directories! --after-context= --before-context= --context= --max-count= --include= --exclude= \
    --exclude-dir= --exclude-from< --label= --binary-files= --devices= --group-separator= --binary --filter! \
    --config! --save-config! --pager! --view! --query! -Q! --include-from! --from!";

const RIPGREP: &str = "-e? --regexp? -f^ --file^ -L@ --follow@ --pre! --hostname-bin! --ignore-file< -A= -B= -C= -E= \
    -M= -T= -d= -g= -j= -m= -r= -t= --after-context= --before-context= --color= --colors= --context= \
    --context-separator= --dfa-size-limit= --encoding= --engine= --field-context-separator= --field-match-separator= \
    --generate= --glob= --hyperlink-format= --iglob= --max-columns= --max-count= --max-depth= --maxdepth= \
    --max-filesize= --path-separator= --pre-glob= --regex-size-limit= --replace= --sort= --sortr= --threads= --type= \
    --type-add= --type-clear= --type-not= --ignore";

const CURL: &str = "-o> --output> -D> --dump-header> -c> --cookie-jar> -T< --upload-file< -K! --config! \
    --trace> --trace-ascii> --stderr> --libcurl> --etag-save> --hsts> --alt-svc> \
    --output-dir! -A= -b= -C= -d= -e= -E= -F= -H= -m= -r= -u= -U= -w= -x= -X= -y= -Y= -z= --cookie";

const DIFF: &str = "-r@ --recursive@ --from-file! --to-file! -X< --exclude-from< -l! --paginate! -x= -I= -L= -F= -D= \
    -S= -C= -U= -W= --exclude= --label=";

const SORT: &str = "-o> --output> -k= -t= -S= --key= --field-separator= --buffer-size= --parallel= --batch-size= \
    --sort= -T! --temporary-directory! --compress-program! --files0-from! --random-source<";

const JQ: &str = "-f! --from-file! -L! --library-path! --run-tests! --indent= --arg& --argjson& --argfile$ \
    --rawfile$ --slurpfile$ --slurp";

/// `-P` and `-d` descend nowhere, but they copy links as descending does.
const CP: &str = "-r* -R* -a* -P* -d* --recursive* --archive* --no-dereference* -L@ --dereference@ -t> \
    --target-directory> -S! --suffix! -l+ -s+ --link+ --symbolic-link+ --parents!";

const WGET: &str = "-O> --output-document> -o> -a> -P> --directory-prefix> -i< -e! --execute! --use-askpass! \
    --config! -t= -T= -U=";

pub const PROGRAMS: &[(&str, Operands, Spec)] = &[
    ("ls", Listed, Spec("")),
    ("df realpath readlink", Listed, Spec("")),
    ("stat", Listed, Spec("-c= --format= --printf=")),
    (
        "du",
        Listed,
        Spec("-X< --exclude-from< --files0-from! --exclude"),
    ),
    (
        "tree",
        Listed,
        Spec("-o! -R! --fromfile! --gitfile! --infofile! --hintro! --houtro! --info"),
    ),
    (
        "cat comm cmp column expand fold nl od paste rev tac",
        Read,
        Spec(""),
    ),
    ("head tail", Read, Spec("-c= -n= --bytes= --lines=")),
    ("wc", Read, Spec("--files0-from!")),
    (
        "cut",
        Read,
        Spec("-b= -c= -d= -f= --bytes= --characters= --delimiter= --fields= --output-delimiter="),
    ),
    (
        "cksum md5sum sha1sum sha256sum sha512sum shasum",
        Read,
        Spec("-c! --check!"),
    ),
    (
        "file",
        Read,
        Spec("-C! --compile! -f! --files-from! -m! --magic-file! -z! -Z! --uncompress!"),
    ),
    ("base64", Read, Spec("-o> --output> -w= --wrap= --input<")),
    ("diff", Read, Spec(DIFF)),
    ("sort", Read, Spec(SORT)),
    (
        "uniq",
        Converted,
        Spec("-f= -s= -w= --skip-fields= --skip-chars= --check-chars="),
    ),
    ("grep egrep fgrep", Searched, Spec(GREP)),
    ("rg", Searched, Spec(RIPGREP)),
    (
        "sed",
        Searched,
        Spec("-e? --expression? -i% -I% --in-place% -f! --file! -l! --line-length!"),
    ),
    ("awk gawk mawk", Searched, Spec("-F= -v=")),
    ("jq", Searched, Spec(JQ)),
    (
        "less more strings hexdump",
        Read,
        Spec("-o! -O! --log-file!"),
    ),
    ("xxd", Converted, Spec("-c= -g= -l= -s= -o= -n=")),
    ("tee rmdir unlink shred", Written, Spec("")),
    ("rm", Written, Spec("-r* -R* --recursive*")),
    ("mkdir", Written, Spec("-m= --mode=")),
    (
        "touch",
        Written,
        Spec("-d= -t= --date= --time= -r= --reference="),
    ),
    ("truncate", Written, Spec("-s= --size= -r= --reference=")),
    (
        "chmod chown chgrp",
        Altered,
        Spec("-R* --recursive* --reference! -L!"),
    ),
    ("cp", Copied, Spec(CP)),
    ("mv", Moved, Spec("-t> --target-directory> -S! --suffix!")),
    ("ln", Linked, Spec("-t> --target-directory> -S! --suffix!")),
    (
        "date",
        Other,
        Spec("-s+ --set+ -f< --file< -d= --date= -r= --reference= -I% --iso-8601 --rfc-3339="),
    ),
    ("curl", Other, Spec(CURL)),
    ("wget", Other, Spec(WGET)),
];

/// Harmless or not, these are not part of routine reading.
pub const NOT_ROUTINE: &str = "curl hexdump less more strings wget xxd";
