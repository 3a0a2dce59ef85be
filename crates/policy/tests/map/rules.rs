//! Claude Code's rule syntax, and conditions.

use super::*;

#[test]
fn deny_beats_ask_beats_allow_however_specific() {
    let rules = r#"deny = ["Edit(*.key)"]
        ask = ["mcp__s__write(**/draft*)"]
        allow = ["mcp__s__write(~/project/notes/**)", "mcp__s__write(~/project/notes/draft.key)"]"#;

    expect(
        &World::new().ruled(rules),
        r#"
        allow write {"path": "notes/a.md"} # byleave.toml:23
        ask   write {"path": "notes/draft.md"} # byleave.toml:22
        deny  write {"path": "notes/draft.key"} # byleave.toml:21
        allow read {"path": "notes/draft.key"}
        ask   write {"path": "notes-old/a.md"} # no rule allows
        ask   write {"path": "notes/../a.md"}
        ask   write {}
        ask   move {"from": "notes/a", "to": "notes/b"}"#,
    );
}

#[test]
fn deny_patterns_follow_gitignore() {
    let rules = r#"deny = ["Read(**/.env)", "Read(secrets/**)", "Read(./top.txt)", "Read(~/project/k?y[0-9].pem)",
        "Read(*.log)", "Read(!keep.log)", "Read(project/**)", "Read(deep/*/x)", "Write(locked)"]"#;

    expect(
        &World::new().ruled(rules),
        r#"
        deny  read {"path": ".env"}
        deny  write {"path": "a/b/.env"}
        allow read {"path": ".env.example"}
        deny  read {"path": "secrets"}
        deny  read {"path": "lib/secrets/a/b"}
        deny  read {"path": "top.txt"}
        allow read {"path": "lib/top.txt"}
        deny  read {"path": "key7.pem"}
        allow read {"path": "keyx.pem"}
        deny  read {"path": "a/run.log"}
        allow read {"path": "a/keep.log"}
        deny  read {"path": "project/a"}
        deny  read {"path": "deep/a/x/y"}
        allow read {"path": "deep/a/b/x"}
        deny  move {"from": "a", "to": "locked/a"}
        allow read {"path": "locked/a"}
        deny  run {"command": "cat lib/.env"}"#,
    );
}

#[test]
fn an_allow_covers_only_its_tool_and_every_argument() {
    let world = World::new();
    let rules = format!(
        r#"allow = ["Edit(**)", "Bash(ls *)", "mcp__s__move(out/**)", "mcp__s__move(in/**)", "mcp__s__write(flat/*)",
        "mcp__s__write(*.md)", "mcp__s__write({0}/one/**)", "mcp__s__write(/{0}/two)", "mcp__s__note(a)"]"#,
        world.dirs.cwd.display()
    );

    expect(
        &world.ruled(&rules),
        r#"
        ask   write {"path": "a.txt"}
        ask   run {"command": "ls"}
        allow move {"from": "out/a", "to": "out/b"}
        ask   move {"from": "in/a", "to": "out/b"}
        ask   move {"from": "lib/out/a", "to": "lib/out/b"}
        allow write {"path": "flat/a"}
        ask   write {"path": "flat/a/b"}
        allow write {"path": "any/depth.md"}
        ask   write {"path": "UPPER.MD"}
        allow write {"path": "one/a"}
        allow write {"path": "two/a"}
        allow note {"base": "a"}
        ask   note {"base": "b"}"#,
    );
}

#[cfg(unix)]
#[test]
fn rules_and_arguments_resolve_links_alike() {
    let world = World::new();
    let link = |name: &str, target: &str| {
        std::os::unix::fs::symlink(target, world.dirs.cwd.join(name)).unwrap()
    };
    world.files(&[
        "project/vault/a",
        "project/notes/a",
        "project/code.rs",
        "project/.env",
        "outside",
    ]);
    link("secrets", "vault");
    link("innocent", ".env");
    link("notes/code", "../code.rs");
    link("jottings", "notes");
    link("note", "notes/a");
    link("out", "../outside");
    let rules = "deny = ['Read(secrets/**)', 'Read(.env)']\nallow = ['mcp__s__write(jottings/**)']";

    expect(
        &world.ruled(rules),
        r#"
        deny  read {"path": "vault/a"}
        deny  read {"path": "innocent"}
        deny  read {"path": "out"} # outside the scope
        allow write {"path": "notes/a"}
        allow write {"path": "~/project/jottings/new"}
        ask   write {"path": "note"}
        ask   write {"path": "jottings/code"}"#,
    );
}

#[test]
fn a_deny_ignores_case_where_the_volume_does() {
    use byleave_policy::kinds::{Entry, Facts};
    use std::{ffi::OsString, io, path::Path, path::PathBuf};

    struct Folding;
    impl Facts for Folding {
        fn entry(&self, _: &Path) -> io::Result<Option<Entry>> {
            Ok(None)
        }
        fn read_link(&self, _: &Path) -> io::Result<PathBuf> {
            Err(io::ErrorKind::NotFound.into())
        }
        fn list(&self, _: &Path, _: usize) -> io::Result<Vec<(OsString, Entry)>> {
            Ok(Vec::new())
        }
        fn ignores_case(&self, _: &Path) -> bool {
            true
        }
        fn is_own_port(&self, _: u16) -> bool {
            false
        }
    }
    let rules =
        "deny = ['Read(privé*.txt)', 'Read(~/project/keys)']\nallow = ['mcp__s__write(notes/**)']";
    let policy = World::new().ruled(rules);
    let verdict = |tool, path| {
        policy
            .trial(
                &person("dana"),
                "s",
                tool,
                Json::of(&json!({ "path": path })),
                &Folding,
            )
            .verdict()
    };
    let verdicts = [
        verdict("read", "PRIVÉ1.TXT"),
        verdict("read", "KEYS/a"),
        verdict("read", "x"),
        verdict("write", "NOTES/a"),
    ];

    assert_eq!(
        verdicts,
        [Verdict::Deny, Verdict::Deny, Verdict::Allow, Verdict::Ask]
    );
    assert_eq!(verdict("read", "public.txt"), Verdict::Allow);
}

#[test]
fn a_tree_asks_when_a_rule_matches_beneath_it() {
    let world = World::new();
    world.files(&["project/app/deep/.env", "project/docs/a.pem"]);

    expect(
        &world.ruled("deny = ['Read(**/.env)', 'Edit(*.pem)']"),
        r#"
        ask   search {"path": "app"} # deep/.env
        ask   search {}
        allow search {"path": "docs"}
        allow read {"path": "app"}"#,
    );
}

#[test]
fn every_command_of_a_line_is_judged() {
    let rules = r#"deny = ["Bash(git push *)"]
        ask = ["Bash(ls -R*)"]
        allow = ["mcp__s__run(pwd)", "mcp__s__run(ls *)", "mcp__s__run(echo:*)", "mcp__s__run(git *)",
            "mcp__s__run(make a && make b)", "mcp__s__run(say 'a  b')"]"#;

    expect(
        &World::new().ruled(rules),
        r#"
        allow run {"command": "pwd && ls"}
        allow run {"command": "ls -l | echo"}
        ask   run {"command": "lsof"}
        ask   run {"command": "pwd -P"}
        ask   run {"command": "pwd && touch marker"}
        ask   run {"command": "echo $(touch marker)"}
        ask   run {"command": "ls -Ra"} # ask rule
        allow run {"command": "echo hi > out.txt"}
        deny  run {"command": "echo hi > ../out.txt"} # outside the scope
        ask   run {"command": "echo hi >> .git/config"} # runs as code
        deny  run {"command": "git push"}
        deny  run {"command": "MODE=x /usr/bin/git push origin"}
        deny  run {"command": "pwd; sh -c 'env git push'"}
        ask   run {"command": "git $(echo push)"} # cannot tell
        allow run {"command": "git status"}
        ask   run {"command": "MODE=x git status"}
        allow run {"command": "make a && make b"}
        ask   run {"command": "make a"}
        allow run {"command": "say 'a  b'"}
        ask   run {"command": "ls 'unclosed"}"#,
    );
}

#[test]
fn hosts_recipients_and_parameters() {
    let rules = r#"deny = ["WebFetch(domain:*.bad.example.com)", "WebFetch(domain:cdn-*.example.com)",
            "WebFetch(https://example.com/admin/*)", "mcp__s__mail(boss@example.com)", "mcp__s__write(mode:7*)",
            "mcp__s__pay(cents:100)", "mcp__s__query(*pg_*)"]"#;

    expect(
        &World::new().ruled(rules),
        r#"
        deny  fetch {"url": "https://A.b.BAD.example.com./"}
        allow fetch {"url": "https://bad.example.com/"}
        deny  fetch {"url": "cdn-1.example.com"}
        allow fetch {"url": "cdn-1.x.example.com"}
        deny  fetch {"url": "https://example.com/%61dmin/users"}
        allow fetch {"url": "https://example.com/about"}
        deny  mail {"to": "a@example.com, BOSS@example.com"}
        ask   mail {"to": "a@example.com"}
        deny  write {"path": "a", "mode": 777}
        ask   write {"path": "a", "mode": "644"}
        deny  pay {"cents": 1e2}
        ask   pay {}
        deny  query {"sql": "select 1 from PG_class"}"#,
    );
}

#[test]
fn a_bare_deny_hides_and_any_other_does_not() {
    let world = World::new();

    for (rule, hidden) in [
        ("mcp__s__pay", 1),
        ("mcp__s", 11),
        ("mcp__s__*", 11),
        ("mcp__*__re*", 2),
        ("*", 11),
        ("mcp__s__read(x)", 0),
        ("mcp__t", 0),
    ] {
        assert_eq!(
            11 - world
                .ruled(&format!("deny = ['{rule}']"))
                .tools(&person("dana"), "s")
                .len(),
            hidden,
            "{rule}"
        );
    }

    let mut run = definition("run", json!({ "command": {} }));
    run["inputSchema"]["required"] = json!(["command"]);
    let map = format!("{SERVER}[permissions]\ndeny = ['Bash', 'Edit', 'WebFetch']");
    let tools = json!([
        run,
        definition("write", json!({ "path": {} })),
        definition("fetch", json!({ "url": {} }))
    ]);

    expect(
        &world.pinned(&map, tools).unwrap(),
        r#"
        hidden run {"command": "ls"}
        deny   write {"path": "a"}
        ask    write {}
        deny   fetch {"url": "example.com"}"#,
    );

    let dotted = "permissions.deny = ['mcp__s__a_b']\n[servers.s]\ncommand = 'x'\ntools.'a.b'.effect = 'read'";
    expect(&world.policy(dotted), "hidden s.a.b {}");
}

#[test]
fn a_condition_that_fails_counts_against_the_call() {
    let rules = r#"deny = [{ tool = "mcp__s__pay", when = "args.cents > 50000" },
            { tool = "mcp__s__pay", when = "has(args.order) && args.order == 1234567890123456789" }]
        ask = [{ tool = "mcp__s__read", when = "args.items.exists(i, args.items.exists(j, i.n + j.n < 0))" }]
        allow = [{ tool = "mcp__s__write", when = "args.text.lowerAscii().startsWith('ok') && person == 'dana'" }]"#;
    let policy = World::new().ruled(rules);

    expect(
        &policy,
        r#"
        ask   pay {"cents": 50000}
        deny  pay {"cents": 50001}
        ask   pay {"cents": 49999.5}
        deny  pay {"cents": 50000.5}
        deny  pay {"cents": "1"} # condition failed
        deny  pay {} # condition failed
        deny  pay {"cents": -1e400} # too large
        deny  pay {"cents": 1, "CENTS": 99999} # may read
        ask   pay {"cents": 1, "data": {"a": 1, "A": 2}}
        deny  pay {"cents": 1, "order": 1234567890123456789}
        ask   pay {"cents": 1, "order": 1234567890123456788}
        allow read {"items": [{"n": 1}]}
        ask   read {"items": [{"n": -1}]}
        deny  read {"items": [{"n": 1, "N": -1}]}
        allow write {"text": "OK then"}
        ask   write {"text": 5}
        ask   write {}"#,
    );

    let costly = trial(
        &policy,
        &person("dana"),
        "read",
        json!({ "items": vec![json!({ "n": 1 }); 2000] }),
    );
    assert!(
        costly.because()[0].contains("too many steps"),
        "{:?}",
        costly.because()
    );
}

#[test]
fn accents_match_in_whichever_form_an_editor_saved_them() {
    let world = World::new();
    world.files(&["donn\u{e9}es/\u{e9}t\u{e9}/a"]);
    let map = SERVER.replace("~/project", "~/donne\u{301}es")
        + "[permissions]\nallow = ['mcp__s__write(e\u{301}te\u{301}/**)']";

    expect(
        &world.policy(&map),
        r#"
        allow write {"path": "~/donn\u00e9es/\u00e9t\u00e9/a"}
        ask   write {"path": "~/donn\u00e9es/a"}"#,
    );

    let mixed = map.replace("paths = [\"~/donne\u{301}es", "paths = [\"~/donn\u{e9}es");
    expect(&world.policy(&mixed), r#"allow read {"path": "a"}"#);
}

#[test]
fn included_settings_load_as_people_save_them() {
    let world = World::new();
    let clean = r#"{"permissions": {"deny": ["Bash(aws *)", "Read(/mes clés/**)"],
        "allow": ["Bash(aws s3 ls)", "WebSearch", "mcp__*", "mcp__s__mail", "mcp__s__run"]}, "model": "x"}"#;
    let saved = format!("\u{feff}// mine\n{}", clean.replace("\"]", "\",]")).replace('\n', "\r\n");

    for (settings, line) in [(clean, 1), (&saved, 2)] {
        let map =
            format!("\u{feff}include = ['.claude/settings.json']\n{SERVER}").replace('\n', "\r\n");
        let mut source = world.source(Level::Project, &map);
        source.includes = source
            .include_paths(&world.dirs)
            .into_iter()
            .map(|path| (path, settings.into()))
            .collect();
        expect(
            &world.load(&[source], &Pins::new()).unwrap(),
            &format!(
                r#"
            deny  builtin.Bash {{"command": "aws s3 ls"}} # settings.json:{line}
            deny  run {{"command": "aws s3 ls"}}
            allow run {{"command": "make"}}
            deny  read {{"path": "mes clés/a"}}
            deny  read {{"path": "mes cle\u0301s/a"}}
            ask   mail {{"to": "a@example.com"}}"#
            ),
        );
    }
}

#[test]
fn a_pattern_is_an_exemption_or_a_parameter_only_in_that_form() {
    expect(
        &World::new().ruled("deny = ['mcp__s__read(!a)', 'mcp__s__read(b/c:d)']"),
        r#"
        deny  read {"path": "!a"}
        deny  read {"path": "b/c:d"}
        allow read {"path": "a", "b/c": "d"}"#,
    );
}

#[test]
fn a_condition_guards_what_it_reads_by_index() {
    expect(
        &World::new().ruled(r#"deny = [{ tool = "mcp__s__pay", when = "args['cents'] > 5 || args.parts[0].n > 5" }]"#),
        r#"
        ask  pay {"cents": 1, "parts": [{"n": 1}]}
        deny pay {"cents": 1, "CENTS": 9, "parts": [{"n": 1}]} # may read
        deny pay {"cents": 1, "parts": [{"n": 1, "N": 9}]} # may read"#,
    );
}

#[test]
fn an_exemption_follows_only_relative_rules_of_its_name() {
    expect(
        &World::new()
            .ruled("deny = ['Edit(*.key)', 'Read(~/project/*.pem)', 'Read(*.txt)', 'Read(!a.*)']"),
        r#"
        allow read {"path": "a.txt"}
        deny  read {"path": "a.pem"}
        deny  write {"path": "a.key"}"#,
    );
}

#[test]
fn only_a_doubled_slash_starts_a_wild_allow_at_the_top() {
    let policy =
        World::new().ruled("allow = ['mcp__s__write(/**/*.txt)', 'mcp__s__write(//**/*.md)']");

    expect(
        &policy,
        "ask write {\"path\": \"a.txt\"}\nallow write {\"path\": \"a.md\"}",
    );
}

#[test]
fn a_bare_name_matches_the_project_itself() {
    let policy = World::new().ruled("deny = ['Read(project)']");

    expect(
        &policy,
        "deny read {\"path\": \".\"}\nallow read {\"path\": \"a\"}",
    );
}

#[test]
fn a_lone_star_is_no_pattern_only_for_bash() {
    let mut run = definition("run", json!({ "command": { "type": "string" } }));
    run["inputSchema"]["required"] = json!(["command"]);
    let tools = json!([
        run,
        definition("note", json!({ "base": { "type": "string" } }))
    ]);
    let policy = World::new().pinned(
        &format!("permissions.deny = ['Bash(*)', 'mcp__s__note(*)']\n{SERVER}"),
        tools,
    );

    expect(
        &policy.unwrap(),
        "hidden run {\"command\": \"ls\"}\ndeny note {\"base\": \"a\"}",
    );
}

#[test]
fn a_wildcard_in_the_middle_of_a_rule_is_not_dodged() {
    expect(
        &World::new().ruled(
            "allow = ['mcp__s__run']\ndeny = ['Bash(git push * --force)', 'mcp__s__mail(boss*)']",
        ),
        r#"
        ask   run {"command": "git $x"}
        ask   run {"command": "git push origin $x"}
        allow run {"command": "git pull $x"}
        deny  mail {"to": "a@example.com, boss@example.com"}
        ask   mail {"to": "a@example.com"}"#,
    );
}

#[test]
fn a_condition_is_exact_at_its_limits() {
    let world = World::new();
    let denying = |when: &str| {
        world.ruled(&format!(
            "deny = [{{ tool = 'mcp__s__pay', when = '{when}' }}]"
        ))
    };

    expect(
        &denying(&format!("{:4096}", "args.n < 0.0")),
        r#"
        ask  pay {"n": 9007199254740991.0}
        deny pay {"n": 9007199254740993.0} # too large"#,
    );
    expect(
        &denying("args.list.exists(args, args > 1) || args.n > 1"),
        r#"ask pay {"list": [1], "n": 1}"#,
    );
}

#[test]
fn a_bare_read_hides_a_tool_that_always_has_a_path() {
    let mut read = definition("read", json!({ "path": { "type": "string" } }));
    read["inputSchema"]["required"] = json!(["path"]);
    let policy = World::new().pinned(
        &format!("permissions.deny = ['Read']\n{SERVER}"),
        json!([read]),
    );

    expect(&policy.unwrap(), r#"hidden read {"path": "a"}"#);
}
