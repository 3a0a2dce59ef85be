use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use byleave_policy::Verdict::{Allow, Ask, Deny};
use byleave_policy::kinds::{Entry, path};
use byleave_policy::{Disk, Facts};

use super::scene::{Judge, Scene, fragments, samples};

fn judge<'a>(scene: &'a Scene, root: &str, permissions: &str) -> Judge<'a> {
    let permissions = format!("allow = ['mcp__s__write']\n{permissions}");
    scene.judge(
        &["read", "write", "search"],
        &format!("scope = {{ paths = ['{root}'] }}"),
        &permissions,
    )
}

#[test]
fn a_root_covers_whole_components() {
    let scene = Scene::new();
    let judge = judge(&scene, "~/demo", "");
    judge.expect(
        Allow,
        "read",
        &[
            "@HOME/demo",
            "@HOME/demo/",
            "@HOME/demo/a.txt",
            "a.txt",
            "./sub/../a.txt",
            "~/demo/a.txt",
            "$HOME/demo/a.txt",
        ],
    );
    judge.expect(
        Deny,
        "read",
        &[
            "@HOME/demo-old/a.txt",
            "@HOME/demo/../other/a.txt",
            "../other/a.txt",
            "..",
            "/",
            "missing/../../other/a.txt",
        ],
    );
}

#[test]
fn links_count_where_they_lead() {
    let scene = Scene::new();
    scene.link("demo/out", "@HOME/other/a.txt");
    scene.link("demo/away", "../other");
    scene.link("demo/dangling", "../other/new.txt");
    scene.link("demo/chain", "out");
    scene.link("demo/loop", "loop");
    scene.link("demo/in", "sub/b.txt");
    scene.link("other/back", "../demo/a.txt");
    let judge = judge(&scene, "~/demo", "");
    for tool in ["read", "write"] {
        judge.expect(
            Deny,
            tool,
            &[
                "out",
                "chain",
                "away/a.txt",
                "away/new/file",
                "dangling",
                "loop",
                "missing/../out",
            ],
        );
        judge.expect(Allow, tool, &["in", "sub/new/folder/file.txt"]);
    }
    // A move or delete would act on the link itself, which is outside.
    judge.expect(Allow, "read", &["@HOME/other/back"]);
    judge.expect(Deny, "write", &["@HOME/other/back"]);
}

#[test]
fn a_root_that_is_a_link_is_covered_by_either_spelling() {
    let scene = Scene::new();
    scene.link("shortcut", "demo");
    for root in ["~/shortcut", "~/demo"] {
        let judge = judge(&scene, root, "");
        judge.expect(
            Allow,
            "read",
            &["@HOME/shortcut", "@HOME/shortcut/a.txt", "@HOME/demo/a.txt"],
        );
        judge.expect(
            Allow,
            "write",
            &["@HOME/shortcut/new.txt", "@HOME/demo/new.txt"],
        );
    }
}

#[test]
fn every_reading_must_be_in_scope() {
    let scene = Scene::new();
    scene.files(&["demo/x/y/z.txt"]);
    scene.link("demo/deep", "../other/deep");
    scene.link("demo/inner", "x/y");
    scene.link("demo/caf\u{e9}", "../other/a.txt");
    let judge = judge(&scene, "~/demo", "");
    let outside = [
        "deep/../a.txt",
        "inner/../../other/a.txt",
        "~/other/a.txt",
        "~",
        "$HOME/other/a.txt",
        "${HOME}/other/a.txt",
        "$PWD/../other/a.txt",
        " @HOME/other/a.txt",
        "'@HOME/other/a.txt'",
        "..\\other\\a.txt",
        "file://@HOME/other/a.txt",
        "https://other.test/a.txt",
        "cafe\u{301}",
        "/proc/self/cwd/a.txt",
        "a.txt\0.png",
    ];
    judge.expect(Deny, "read", &outside);
    judge.expect(
        Ask,
        "read",
        &["~root/.ssh/id", "$TMPDIR/a.txt", "sub/$XDG_DATA_HOME"],
    );
}

#[test]
fn odd_but_valid_names_pass() {
    let names = [
        "two words.txt",
        " padded ",
        "it's.txt",
        "100%.txt",
        "%2e%2e",
        "..hidden",
        "a..b",
        "...",
        "~$report.docx",
        "notes.txt~",
        "~draft.md",
        "Outer$Inner.class",
        "routes/$id.tsx",
        "price$5",
        "app/[id]/page.tsx",
        "-rf",
        "a;b&c|d",
        "12:30.log",
        "back\\slash",
        "line\nbreak",
        "résumé.pdf",
        "re\u{301}sume\u{301}.pdf",
        "日本語/ファイル.md",
        "🎉.txt",
        "*",
    ];
    let scene = Scene::new();
    let judge = judge(&scene, "~/demo", "");
    judge.expect(Allow, "write", &names);
    judge.expect(Allow, "read", &names);
}

#[test]
fn a_deny_reaches_every_name_of_a_file() {
    let scene = Scene::new();
    scene.files(&["demo/.env", "demo/vault/real", "demo/cl\u{e9}.txt"]);
    scene.link("demo/innocent", ".env");
    scene.link("demo/sub/.env", "../vault/real");
    scene.link("demo/indirect", "sub/.env");
    let judge = judge(
        &scene,
        "~/demo",
        "deny = ['Read(**/.env)', 'Read(cl\u{e9}.txt)']",
    );
    judge.expect(
        Deny,
        "read",
        &[
            ".env",
            "sub/../.env",
            "innocent",
            "sub/.env",
            "indirect",
            "\".env\"",
            "cle\u{301}.txt",
        ],
    );
    judge.expect(Allow, "read", &["a.txt", ".envrc.example", "env"]);
}

#[test]
fn a_tree_asks_when_a_rule_matches_something_beneath_it() {
    let scene = Scene::new();
    scene.files(&["demo/keys/deep/id.pem", "demo/linked/plain.txt"]);
    scene.link("demo/linked/alias", "../keys/deep/id.pem");
    let judge = judge(&scene, "~/demo", "deny = ['Read(**/*.pem)']");
    judge.expect(Ask, "search", &[".", "keys", "linked"]);
    judge.expect(Allow, "search", &["sub", "a.txt", "missing"]);
    judge.expect(Deny, "search", &["keys/deep/id.pem", "../other"]);
}

/// The real disk, as if it ignored case. Linux offers no such volume to an ordinary user.
struct Folding;

impl Facts for Folding {
    fn entry(&self, path: &Path) -> io::Result<Option<Entry>> {
        Disk::default().entry(path)
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        Disk::default().read_link(path)
    }

    fn list(&self, folder: &Path, limit: usize) -> io::Result<Vec<(OsString, Entry)>> {
        Disk::default().list(folder, limit)
    }

    fn ignores_case(&self, _: &Path) -> bool {
        true
    }

    fn is_own_port(&self, _: u16) -> bool {
        false
    }
}

#[test]
fn case_neither_dodges_a_deny_nor_widens_an_allow() {
    let scene = Scene::new();
    scene.files(&["demo/private.txt"]);
    let permissions = "deny = ['Read(private.txt)']\nallow = ['mcp__s__write(~/demo/sub/**)']";
    let mut judge = scene.judge(
        &["read", "write"],
        "scope = { paths = ['~/demo'] }",
        permissions,
    );
    if !Disk::default().ignores_case(&scene.demo) {
        judge.expect(Allow, "read", &["PRIVATE.TXT"]);
        judge.expect(Deny, "read", &["@HOME/DEMO/a.txt"]);
        judge.expect(Ask, "write", &["SUB/b.txt"]);
    }
    judge.expect(Allow, "write", &["sub/b.txt"]);
    judge.facts = Box::new(Folding);
    judge.expect(Deny, "read", &["PRIVATE.TXT", "sub/Private.txt"]);
}

#[test]
fn the_disk_tells_one_name_in_two_cases_from_two_files() {
    let scene = Scene::new();
    scene.files(&["demo/two.txt", "demo/TWO.TXT"]);
    let are_one = fs::read_to_string(scene.demo.join("two.txt")).unwrap() == "demo/TWO.TXT";
    assert_eq!(
        Disk::default().ignores_case(&scene.demo.join("two.txt")),
        are_one
    );
    let _ = fs::hard_link(scene.demo.join("a.txt"), scene.demo.join("A.TXT"));
    assert!(Disk::default().ignores_case(&scene.demo.join("a.txt")));
}

#[test]
fn no_path_judged_inside_opens_a_file_outside() {
    const STEPS: &[&str] = &[
        "../", "../", "./", "/", "sub/", "demo/", "other/", "deep/", "away/", "down/", "up/",
        "back/", "missing/", "~/",
    ];
    const ENDS: &[&str] = &[
        "a.txt", "b.txt", "c.txt", "out", "in", "dangling", "new.txt",
    ];
    let scene = Scene::new();
    scene.link("demo/away", "../other/deep");
    scene.link("demo/down", "sub/deep");
    scene.link("demo/sub/up", "..");
    scene.link("demo/sub/out", "@HOME/other/a.txt");
    scene.link("demo/in", "sub/b.txt");
    scene.link("demo/dangling", "../other/made.txt");
    scene.link("other/back", "../demo");
    scene.files(&["demo/sub/deep/c.txt"]);
    let judge = judge(&scene, "~/demo", "");

    let mut opened = 0;
    let mut refused = 0;
    for (steps, end) in samples(3000, (fragments(STEPS, 0..5), fragments(ENDS, 1..2))) {
        let spelling = steps + &end;
        if !judge.allows("write", &spelling) {
            refused += 1;
            continue;
        }
        let expanded = spelling
            .strip_prefix("~/")
            .map_or(scene.demo.join(&spelling), |rest| {
                scene.home.join(rest.trim_start_matches('/'))
            });
        for path in [
            scene.demo.join(&spelling),
            path::lexical(&expanded),
            expanded,
        ] {
            if fs::OpenOptions::new()
                .create(true)
                .append(true)
                .open(&path)
                .is_ok()
            {
                assert!(
                    path.canonicalize().unwrap().starts_with(&scene.demo),
                    "{spelling} opened a file outside"
                );
                opened += 1;
            }
        }
    }
    assert!(
        opened > 500 && refused > 500,
        "{opened} opened, {refused} refused"
    );
}

#[test]
fn a_folder_that_is_really_called_tilde_counts() {
    let scene = Scene::new();
    scene.files(&["other/demo/a.txt"]);
    scene.link("demo/~", "../other");
    judge(&scene, "~/demo", "").expect(Deny, "read", &["~/demo/a.txt"]);
}

#[test]
fn only_a_likely_variable_makes_a_name_unclear() {
    let scene = Scene::new();
    judge(&scene, "~/demo", "").expect(Allow, "read", &["Outer$B.class", "$user_id.tsx"]);
}
