//! What runs unasked in the sandbox, what asks and stays inside, and what is left to the client.

use byleave_policy::{Effect, Invalid, Trial};
use byleave_wire::object;

use super::{CLIENT, Desk, because, outcome};

#[test]
fn ordinary_work_runs_unasked_in_the_sandbox() {
    let desk = Desk::new();
    desk.write("project/.env", "KEY=1\n");
    desk.write("project/node_modules/a/.vscode/tasks.json", "{}");
    desk.write(".claude/skills/lint/run.ts", "");
    desk.write(".cargo/registry/src/lib.rs", "");

    desk.contained("[permissions]\ndeny = ['Read(.env)']")
        .lines(
            "allow contained",
            &[
                "ls",
                "cargo test 2>&1 | tail -5",
                "sed -i s/a/b/ src/main.rs",
                "git add -A && git commit -m 'a change'",
                "git remote add origin git@example.com:a/b.git",
                "git config user.name Dana",
                "git branch -m trunk",
                "git clone https://example.com/a/b.git",
                "git worktree add .worktrees/a",
                "mkdir -p .github .github/workflows",
                "cp -r . /tmp/a-copy-that-is-never-made",
                "df -h /",
                "codex --version",
                "grep -r KEY .",
                "rm -rf .git",
                "rm -rf node_modules/a/.vscode",
                "git clean -fdx && git reset --hard",
                "for f in $(ls); do wc -l $f; done",
                "eval \"$(fnm env)\"; $RUNNER test",
                "curl https://new.example.com/data",
                "cat /usr/include/stdio.h /etc/os-release /proc/cpuinfo",
                "cat ~/.cargo/registry/src/lib.rs",
                "bun run ~/.claude/skills/lint/run.ts",
                "npm start & sleep 1; kill $!",
                "npm start & PID=$!; sleep 1; kill -TERM \"$PID\" 2>/dev/null",
                "npm start & sleep 1; curl localhost:3000; pkill -f vite",
                "kill -KILL $$",
                "VERSION=$(./version.sh); make \"$VERSION\"",
                "kill %1",
                "gh pr create --help",
                "cat <<'END' > notes.md\n# byleave: outside\nEND",
            ],
        );
}

#[test]
fn a_journalled_deletion_keeps_its_effect() {
    let desk = Desk::new();
    let decision = desk.contained("").line("rm src/main.rs");

    assert_eq!(outcome(&decision), "allow contained");
    assert!(decision.effects.contains(&Effect::Delete));
}

#[test]
fn what_the_journal_cannot_take_back_asks_whatever_the_rules() {
    let desk = Desk::new();

    desk.contained("[permissions]\nallow = ['Bash']").lines(
        "ask contained",
        &[
            "curl -d @src/main.rs https://example.com",
            "dropdb shop",
            "rm a && redis-cli flushall",
        ],
    );

    let row = "tools.Bash.effect_when.delete = 'args.command.contains(\"wipe\")'";
    desk.contained(row).lines("ask contained", &["./wipe"]);
}

#[test]
fn another_folder_asks_and_opens_just_that() {
    let desk = Desk::new();
    let judge = desk.contained("");
    let other = || vec![desk.home.join("other")];

    let changes = [
        "echo a > ../other/new.md",
        "rm ../other/notes.md",
        "cd ../other && make",
        "git -C ../other init",
        "# byleave: write ~/other\nmake",
    ];
    judge.lines("ask contained", &changes);
    for line in changes {
        assert_eq!(judge.opened(line).write, other(), "{line}");
    }

    for line in ["ls ../other", "make # byleave: read ../other"] {
        assert_eq!(outcome(&judge.line(line)), "ask contained");
        assert_eq!(judge.opened(line).read, other());
        assert!(judge.opened(line).write.is_empty());
    }

    assert!(because(&judge.line(changes[0])).contains("once approved, the line may change"));
    judge.lines(
        "deny",
        &[
            "# byleave: reed ~/other\nmake",
            "# byleave: read ~/byleave\nls",
        ],
    );
    desk.contained("scope.outside = 'deny'")
        .lines("deny", &changes);
}

#[test]
fn an_allow_rule_opens_no_more_than_it_covers() {
    let desk = Desk::new();

    let one_file = desk.contained("[permissions]\nallow = ['Edit(~/other/notes.md)']");
    one_file.lines("allow contained", &["echo a > ../other/notes.md"]);
    one_file.lines("ask contained", &["make > ../other/notes.md"]);

    let folder = desk.contained("[permissions]\nallow = ['Edit(~/other/**)']");
    folder.lines("allow contained", &["make > ../other/notes.md"]);
    assert!(!folder.opened("make > ../other/notes.md").is_empty());
}

#[test]
fn protected_files_and_ask_rules_ask_and_are_opened() {
    let desk = Desk::new();
    desk.write("project/private.txt", "");
    let judge = desk.contained("[permissions]\nask = ['Read(private.txt)', 'Edit(*.lock)']");

    for (line, name) in [
        ("echo {} > .mcp.json", ".mcp.json"),
        ("cp a .git/hooks/pre-commit", ".git/hooks/pre-commit"),
        ("git config core.fsmonitor ./x", ".git/config"),
        ("pre-commit install", ".git/hooks"),
        ("# byleave: write .husky\nnpm ci", ".husky"),
        ("touch Cargo.lock", "Cargo.lock"),
    ] {
        judge.lines("ask contained", &[line]);

        let path = desk.project.join(name);
        let opened = judge.opened(line);
        assert!(opened.write.contains(&path), "{line}: {opened:?}");

        let files = judge.containment(&opened).files;
        assert_eq!(files.may_write(&path), Ok(()), "{line}");
        assert!(!files.is_judged_by_content(&path), "{line}");
        assert!(files.may_write(&desk.project.join(".envrc")).is_err());
    }

    judge.lines("ask contained", &["cat private.txt"]);
    assert_eq!(
        judge.opened("cat private.txt").read,
        [desk.project.join("private.txt")]
    );
}

#[test]
fn a_line_that_a_rule_on_commands_could_match_asks() {
    let desk = Desk::new();
    let judge = desk.contained("[permissions]\ndeny = ['Bash(make deploy *)']");

    judge.lines("deny", &["make deploy", "make && sh -c 'make deploy now'"]);
    judge.lines(
        "ask contained",
        &[
            "make $TARGET",
            "$RUN deploy",
            "eval \"$X\"",
            "cat script | sh",
            "echo ${a:-$(x)}",
        ],
    );
    judge.lines(
        "allow contained",
        &["make test", "cat $FILE", "echo ${a:-b} $((1 + n))"],
    );
}

#[test]
fn edits_in_scope_run_and_reads_of_what_commands_see_do_not_ask() {
    let desk = Desk::new();
    desk.write(".cargo/credentials.toml", "");
    let judge = desk.contained("[permissions]\ndeny = ['Edit(locked/**)']");
    let verdict = |tool, name: &str| outcome(&judge.file(tool, desk.home.join(name)));

    assert_eq!(verdict("Write", "project/src/new.rs"), "allow direct");
    assert_eq!(verdict("Write", ".claude/plans/plan.md"), "allow direct");
    assert_eq!(verdict("Write", "project/.mcp.json"), "ask direct");
    assert_eq!(verdict("Write", "project/HEAD"), "ask direct");
    assert_eq!(verdict("Write", "project/locked/a"), "deny");
    assert_eq!(verdict("Write", "other/notes.md"), "ask direct");
    assert_eq!(verdict("Write", ".cargo/registry/a.rs"), "ask direct");

    assert_eq!(verdict("Read", ".cargo/registry/a.rs"), "allow direct");
    assert_eq!(verdict("Read", ".codex/skills/a/SKILL.md"), "allow direct");
    assert_eq!(verdict("Read", "/usr/include/stdio.h"), "allow direct");
    for private in [
        ".cargo/credentials.toml",
        "other/notes.md",
        "/proc/1/cmdline",
        "/etc/shadow",
    ] {
        assert_eq!(verdict("Read", private), "ask direct", "{private}");
    }
}

#[test]
fn a_request_to_the_projects_own_server_sends_nothing() {
    let desk = Desk::new();
    let judge = desk.contained("reach = ['example.com', 'localhost:5432']");

    judge.lines(
        "allow contained",
        &[
            "npm start & curl -X POST -d '{\"a\": 1}' http://localhost:3000/api",
            "npm start & curl -X DELETE 127.0.0.1:3000/items/1",
        ],
    );
    judge.lines(
        "ask contained",
        &[
            "curl -d x http://localhost:3000/api",
            "npm start & curl -d x localhost:5432",
            "npm start & curl -d x localhost:3000 example.com",
            "npm start & curl -d x localhost:3000 --url=https://other.test",
            "npm start & curl -d x localhost:3000; curl -d x https://example.com",
            "npm start & curl -d x \"$URL\"",
        ],
    );
}

#[test]
fn a_mask_is_not_written_back() {
    let desk = Desk::new();
    let judge = desk.contained("");

    let edit = object! { "file_path" => "a.txt", "content" => "KEY=[masked by byleave]" };
    let trial = judge
        .policy
        .trial(&judge.caller, "builtin", "Write", edit, &judge.facts);
    assert!(matches!(trial, Trial::Invalid(Invalid::HoldsMask)));

    judge.lines("allow contained", &["make | grep -F '[masked by byleave]'"]);
}

#[test]
fn only_reach_allows_a_connection() {
    let desk = Desk::new();
    let judge = desk.contained(
        "reach = ['example.com', '*.example.org', 'db.test:5432', 'localhost:*']\n\
         [permissions]\nallow = ['WebFetch']\ndeny = ['WebFetch(domain:bad.example.org)']",
    );
    let connect = |host: &str| {
        judge
            .call("Connect", object! { "host" => host })
            .verdict
            .as_str()
    };

    for host in [
        "example.com:443",
        "example.com:80",
        "a.example.org:443",
        "db.test:5432",
    ] {
        assert_eq!(connect(host), "allow", "{host}");
    }
    for host in ["example.com:22", "www.example.com:443", "db.test:443"] {
        assert_eq!(connect(host), "ask", "{host}");
    }
    for host in ["bad.example.org:443", "localhost:7300", "0x7f.1:80"] {
        assert_eq!(connect(host), "deny", "{host}");
    }

    // The sandbox must not let the denied host through on the strength of the wildcard.
    assert!(judge.containment(&Default::default()).hosts.is_empty());

    let wide = desk.contained("reach = ['*:*']\n[permissions]\ndeny = ['WebFetch']");
    let connect = |host: &str| {
        wide.call("Connect", object! { "host" => host })
            .verdict
            .as_str()
    };
    assert_eq!(connect("example.com:22"), "allow");
    for host in [
        "169.254.169.254:80",
        "[fe80::1]:80",
        "metadata.google.internal:80",
    ] {
        assert_eq!(connect(host), "ask", "{host}");
    }
    assert_eq!(wide.containment(&Default::default()).hosts, ["*:*"]);
}

#[test]
fn under_client_only_rules_protection_and_publishing_hold() {
    let desk = Desk::new();
    let rules = "[permissions]\ndeny = ['Read(.env)']\nask = ['Bash(make deploy)']";
    let judge = desk.judge_by(desk.policy(&format!("{CLIENT}{rules}"), None));

    judge.lines(
        "allow client",
        &[
            "ls",
            "make",
            "rm -rf src",
            "cat ../other/notes.md",
            "cat $FILE",
            "gh pr view 1",
        ],
    );
    judge.lines(
        "ask direct",
        &[
            "git push",
            "npm publish",
            "make deploy",
            "echo {} > .mcp.json",
            "eval \"$X\"",
        ],
    );
    judge.lines("deny", &["cat .env", "byleave approve 1"]);

    assert_eq!(outcome(&judge.file("Write", "../other/a")), "allow client");
    assert_eq!(outcome(&judge.file("Write", ".envrc")), "ask direct");
}

#[test]
fn agents_may_not_run_what_is_for_people_or_for_the_hook() {
    let desk = Desk::new();
    let lines = [
        "byleave undo --yes 1",
        "byleave changes --diff",
        "byleave backup a",
        "byleave token add a",
        "byleave hook",
        "byleave __keeper",
        "byleave exec 123",
        "true && env /opt/byleave exec 123",
    ];

    desk.contained("").lines("deny", &lines);
    desk.judge_by(desk.policy(CLIENT, None))
        .lines("deny", &lines);
}

#[test]
fn a_working_tree_elsewhere_or_with_protected_files_asks_before_git_fails() {
    let desk = Desk::new();
    let judge = desk.contained("");

    let elsewhere = [
        "git worktree add -b tree ../other/tree",
        "git clone --depth 1 https://example.com/a.git ../other/a",
        "git init -b main ../other/a",
    ];
    judge.lines("ask contained", &elsewhere);
    for line in elsewhere {
        assert_eq!(judge.opened(line).write, [desk.home.join("other")]);
    }

    let inside = "git worktree add -b tree tree main";
    judge.lines("allow contained", &[inside, "git init a", "git init"]);

    desk.write("project/.claude/settings.json", "{}");
    desk.git("add -A");
    judge.lines("ask contained", &[inside]);
    assert_eq!(
        judge.opened(inside).write,
        [desk.project.join("tree/.claude")]
    );

    desk.git("worktree add -q ../linked");
    judge.lines("ask outside", &["git worktree remove ../linked"]);
}
