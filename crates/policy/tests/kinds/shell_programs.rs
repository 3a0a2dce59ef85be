//! Familiar programs, each with its own way of reading arguments.

use byleave_policy::Effect;
use byleave_policy::Verdict::{Allow, Ask, Deny};

use super::scene::Scene;
use super::shell::judge;

#[test]
fn no_file_passes_for_an_options_value() {
    let scene = Scene::new();
    scene.files(&["demo/.env", "demo/plain/a.txt"]);
    let judge = judge(
        &scene,
        &["*"],
        &["Read(**/.env)", "Edit(**/*.pem)", "Bash(aws *)"],
    );
    let denied = [
        "head -99c .env",
        "tail -99c ../other/a.txt",
        "diff --ignore-matching-lines -x ../other/a.txt a.txt",
        "jq -R . --arg a --indent ../other/a.txt",
        "jq -n --rawfile a .env '$a'",
        "sed -i.pem p a.txt",
        "sed --in-place=.pem p a.txt",
        "chmod -s ../other/a.txt",
        "chmod -022 ../other/a.txt",
        "curl --trace ../x example.com",
        "env a.b=1 aws",
    ];
    judge.expect(Deny, "run", &denied);
    let unclear = [
        "du --exclude -- --files0-from=.env",
        "tree -I -- -o x",
        "sed -iep '1e touch m' a.txt",
        "awk 1 -v ../other/a.txt",
        "xxd -ps .env",
        "git diff --ext-diff",
        "git log --grep -- --output=x",
        "diff -rN --from-file=. sub",
    ];
    judge.expect(Ask, "run", &unclear);
    let honest = [
        "jq --slurp --arg folder /usr/bin '.. | $folder' a.txt",
        "diff -r --exclude=.env plain sub",
        "sed -i.bak -e p a.txt",
        "sed -i '' /x/d a.txt",
        "chmod -R ../x sub",
        "chown ../x sub",
        "cut -d / -f 1 -- a.txt",
        "head -n ../missing a.txt",
        "grep -- -r a.txt",
        "xxd -p -l16 a.txt",
    ];
    judge.expect(Allow, "run", &honest);
}

#[test]
fn only_what_a_program_changes_counts_as_written() {
    let scene = Scene::new();
    let judge = judge(&scene, &["*"], &["Edit(**/a.txt)"]);
    let reading = [
        "uniq a.txt",
        "uniq a.txt x",
        "cat sub/b.txt a.txt",
        "cp a.txt x",
        "sed p a.txt",
    ];
    judge.expect(Allow, "run", &reading);
    judge.expect(
        Deny,
        "run",
        &[
            "uniq x a.txt",
            "cp -l a.txt x",
            "mv a.txt x",
            "sed -ni p a.txt",
        ],
    );
    assert!(
        !judge
            .decide("run", "wget -qO- example.com")
            .effects
            .contains(&Effect::Write)
    );
}

#[test]
fn find_looks_wherever_any_find_would() {
    let scene = Scene::new();
    scene.link("demo/sub/away", "../../other");
    let judge = judge(&scene, &["*"], &["Read(-*)", "Read(;)"]);
    let outside = [
        "find - ../other",
        "find -O4 ../other",
        "find -D tree ../other",
        "find -name x ../other",
        "find -exec ls ';' ../other",
        "find -fprintf x %p ../other",
        "find -exec echo {} + ../other",
        "find -L sub",
        "find sub -follow",
    ];
    judge.expect(Deny, "run", &outside);
    let honest = [
        "find sub",
        "find . '(' -path ../x -o ! -newermt ../y ')' -printf '/%p' , -fprintf x /%p",
        "find . -exec echo + ../x ';'",
        "find . -exec + {} ../x ';'",
    ];
    judge.expect(Allow, "run", &honest);
    scene.files(&["demo/plain/a.txt"]);
    judge.expect(Ask, "run", &["find -L plain -delete"]);
    assert!(judge.decide("run", "find -L plain -delete").objected);
    assert!(!judge.decide("run", "find sub -delete").objected);
}

#[test]
fn git_compares_whole_folders_only_outside_its_repository() {
    let scene = Scene::new();
    scene.files(&[
        "demo/sub/.git/HEAD",
        "demo/sub/.env",
        "demo/linked/.git",
        "demo/linked/.env",
    ]);
    let judge = judge(&scene, &["*"], &["Read(**/.env)"]);
    judge.expect(
        Allow,
        "run",
        &[
            "git -C sub diff HEAD .",
            "git -C linked diff .",
            "git log sub",
            "git -C sub grep ../x .",
        ],
    );
    judge.expect(
        Ask,
        "run",
        &["git -C sub diff ../empty .", "git diff sub linked"],
    );
}

#[test]
fn nothing_rests_on_the_order_of_a_wildcards_names() {
    let scene = Scene::new();
    scene.files(&["demo/Z.pem", "demo/b.txt"]);
    let judge = judge(&scene, &["*"], &["Read(**/*.pem)"]);
    judge.expect(
        Ask,
        "run",
        &[
            "grep -v *.*",
            "grep -e *.*",
            "cp *.txt",
            "uniq *.txt",
            "chmod *.txt",
        ],
    );
    judge.expect(
        Allow,
        "run",
        &[
            "grep x *.txt",
            "grep -e x *.txt",
            "rg --files *.txt",
            "cp *.txt su*",
            "mv -t sub *.txt",
            "cp a{.txt,.b}",
        ],
    );
}

#[test]
fn wildcards_and_braces_match_as_the_shell_does() {
    let scene = Scene::new();
    scene.files(&["demo/k.pem", "demo/*1.key", "demo/é.crt"]);
    let judge = judge(
        &scene,
        &["*"],
        &["Read(**/*.pem)", "Read(**/*.key)", "Read(**/*.crt)"],
    );
    judge.expect(
        Deny,
        "run",
        &[
            "cat k.pe[m]",
            "cat [k].pem",
            "cat ?.crt",
            "cat é*",
            r"cat \**y",
        ],
    );
    judge.expect(Ask, "run", &["cat k.pe[[:alpha:]]", "cat k.pe[^a]"]);
    let judge = super::shell::judge(&scene, &["make ac ad bc bd"], &[]);
    judge.expect(Allow, "run", &["make {a,b}{c,d}"]);
}

#[test]
fn a_later_part_of_a_line_may_act_first() {
    let scene = Scene::new();
    scene.files(&["demo/.env"]);
    scene.link("demo/sub/up", "../a.txt");
    let judge = judge(&scene, &["*"], &["Read(**/.env)"]);
    let outside = [
        "for i in 1 2; do (cd sub; echo > ../x); rm -r sub; done",
        "(sleep 1; cd sub; echo > ../x) & rm -r sub",
        "(sleep 1; cd sub; echo > ../x) | rm -r sub",
        "cat <(sleep 1; cd sub; echo > ../x); rm -r sub",
        "find . -exec sh -c '(cd sub; echo > ../x); rm -r sub' ';'",
    ];
    judge.expect(Deny, "run", &outside);
    let unclear = [
        "for i in 1 2; do rg x; echo '!.env' > .ignore; done",
        "for i in 1 2; do rg x *; touch ./--pre=x; done",
        "for i in 1 2; do git -C sub log; echo > sub/HEAD; done",
        "cp -P sub/up .; cat up",
    ];
    judge.expect(Ask, "run", &unclear);
    let honest = [
        "ls | wc; cd sub; cat ../a.txt | wc",
        "for i in 1 2; do (cd sub && cat ../a.txt); done",
        "rg x | tee out",
        "rg x > out",
        "rg x; echo y >> .gitignore",
        "echo y >> .gitignore; ls *.txt | wc",
        "ls | tee ./-x",
    ];
    judge.expect(Allow, "run", &honest);
}

#[test]
fn a_variable_may_not_change_how_the_line_is_read() {
    let scene = Scene::new();
    let judge = judge(&scene, &["*"], &[]);
    let unclear = [
        "LC_ALL=zh_CN.GBK bash -c ls",
        "LANG=zh_TW; ls",
        "export LC_CTYPE=ja_JP.SJIS",
        "read LC_ALL",
        "LANG=C$x ls",
        "time HOME=/",
        "[ \"$x\" 'a[$(touch m)]' ]",
    ];
    judge.expect(Ask, "run", &unclear);
    judge.expect(
        Allow,
        "run",
        &[
            "LC_ALL=C ls",
            "export LANG=de_DE.UTF-8",
            "unset LANG",
            "LC_TIME=de_DE date",
        ],
    );
}

#[test]
fn builtins_and_wrappers_need_a_rule_unless_they_add_nothing() {
    let scene = Scene::new();
    let judge = judge(
        &scene,
        &["make *", "eval *", "sudo apt *"],
        &["Bash(aws *)", "Bash(git push *)"],
    );
    judge.expect(
        Allow,
        "run",
        &["nice -n 5 make", "make $?", "sudo apt update"],
    );
    judge.expect(
        Ask,
        "run",
        &[
            "env -i make",
            "xargs -n1 make",
            "git --a=b c push",
            "git -- c push",
        ],
    );
    judge.expect(Deny, "run", &["coproc aws", "eval 'cd sub' || make > ../x"]);
}

#[test]
fn a_delimiter_inside_brackets_makes_a_sed_script_unclear() {
    let scene = Scene::new();
    let judge = judge(&scene, &["*"], &[]);
    judge.expect(
        Ask,
        "run",
        &[
            "sed 's/[/]/g;p' a.txt",
            "sed '/a[/p' a.txt",
            "sed '/[[:alpha:]/p' a.txt",
        ],
    );
    judge.expect(
        Allow,
        "run",
        &[r"sed '/\[/p' a.txt", "sed '/[[:alpha:]]/p' a.txt"],
    );
}
