//! Calls that only read inside the project do not ask.

use byleave_policy::Verdict::{Allow, Ask, Deny};

use super::project::Project;

/// A project with a denied `.env`, which Git does not track.
fn project_with_secret() -> Project {
    let project = Project::with_files(&["src/a.py", "src/b.py"]);
    project.write(".env", "KEY=secret\n");
    project
}

#[test]
fn a_search_is_judged_by_what_the_client_would_read() {
    let project = project_with_secret();
    let rules = project.rules(&[], &["Read(**/.env)"]);
    let narrowed = [
        r#"{"pattern": "x", "glob": "*.py"}"#,
        r#"{"pattern": "x", "glob": "src/**/*.{ts,tsx}"}"#,
        r#"{"pattern": "x", "glob": "*.py,*.md *.rs"}"#,
        r#"{"pattern": "x", "glob": "!.env"}"#,
        r#"{"pattern": "x", "type": "py"}"#,
    ];
    // A glob that asks for a file brings it back, even if it is ignored.
    let reaching = [
        r#"{"pattern": "x", "glob": "*"}"#,
        r#"{"pattern": "x", "glob": "*.py,.e*"}"#,
        r#"{"pattern": "x", "glob": ".en[v]", "type": "py"}"#,
        r#"{"pattern": "x", "glob": 1}"#,
        r#"{"pattern": "x", "no_ignore": true}"#,
    ];
    let plain = [r#"{"pattern": "x"}"#];

    rules.searches(Allow, &narrowed);
    rules.searches(Ask, &reaching);
    rules.searches(Ask, &plain);

    project.write(".gitignore", ".env*\n");
    rules.searches(Allow, &plain);
    rules.searches(Ask, &reaching);
    rules.lines(Allow, &["rg --hidden x"]);
    rules.lines(
        Ask,
        &["rg --hidden --no-ignore-vcs x", "rg -uu x", "grep -r x"],
    );

    project.write("src/.env", "KEY=secret\n");
    rules.searches(Allow, &[r#"{"pattern": "x", "path": "src"}"#]);
    project.write("src/.ignore", "!.env\n");
    rules.searches(Ask, &plain);
}

#[test]
fn a_link_counts_as_an_ignore_file_only_if_it_leads_somewhere() {
    let project = project_with_secret();
    project.write(".gitignore", ".env\n");
    project.scene.link(".ignore", "elsewhere");
    let rules = project.rules(&[], &["Read(**/.env)"]);

    rules.lines(Allow, &["rg --hidden x"]);

    project.write("../elsewhere", "!.env\n");
    rules.lines(Ask, &["rg --hidden x"]);
}

#[test]
fn an_ignore_file_stops_at_another_repository() {
    let project = project_with_secret();
    project.write(".gitignore", ".env\n");
    project.write("sub/.env", "KEY=secret\n");
    let rules = project.rules(&["Bash(git *)"], &["Read(**/.env)"]);

    rules.lines(Allow, &["rg --hidden x"]);
    rules.lines(Ask, &["git init sub && rg --hidden x"]);

    project.git("init -q sub");
    rules.lines(Ask, &["rg --hidden x"]);
}

#[test]
fn read_and_edit_allows_reach_the_shell() {
    let project = Project::with_files(&["src/a.py", "../lib/x.go", "../lib/deep/y.go"]);
    let allowed = [
        "Read(~/lib/**)",
        "Read(~/other/*)",
        "Edit(src/**)",
        "Edit(*.log)",
        "Bash(go test *)",
    ];
    let rules = project.rules(&allowed, &[]);

    rules.lines(
        Allow,
        &[
            "cat ~/lib/x.go",
            "cd ~/lib && grep -rn x .",
            "cat ~/other/a.txt",
            "go test ./... | tail -5 > out.log",
            "echo x >> src/a.py",
            "sed -i '1i\\    import os' src/a.py",
            "mkdir -p src/new && cp ~/lib/x.go src/new/",
            "sort a.txt | tee src/sorted",
        ],
    );
    rules.lines(
        Ask,
        &[
            "cat ~/demo-old/a.txt",
            "grep -r x ~/other/deep",
            "echo x > ~/lib/x.go",
            "cd ~/lib && go test ./...",
            "ls > out.txt",
            "make > out.log",
            "mv a.txt src/",
            "rm src/a.py",
            "chmod +x src/a.py",
            "ln -s a.py src/b.py",
            "sed -i '1e make' src/a.py",
        ],
    );

    let bare = project.rules(&["Read", "Edit"], &[]);
    bare.lines(Allow, &["echo x > a.txt"]);
    bare.lines(
        Ask,
        &[
            "cat ~/lib/x.go",
            "echo x > ~/lib/x.go",
            "echo x > .mcp.json",
            "make",
        ],
    );
}

#[test]
fn loops_listings_and_substitutions_over_reading_commands_are_understood() {
    let project = project_with_secret();
    project.write("src/two words.py", "");
    project.scene.link("demo/python", "/usr/bin/env");
    let rules = project.rules(&[], &["Read(**/.env)"]);

    rules.lines(
        Allow,
        &[
            "find . -name '*.py' -exec grep -l x {} +",
            "find . -type f \\( -name '*.py' -o -name '*.md' \\) -exec wc -l {} \\;",
            "find . -path ./sub -prune -o -name '*.py' -print | sort | head -5 | xargs -n1 wc -l",
            "find . -type f ! -name .env -print0 | xargs -0 grep -n x",
            "find src -type f 2>/dev/null | xargs -I{} head -3 {}",
            "find . -name '*.py' | while read -r f; do echo \"== $f\"; grep x \"$f\" | head -1; done",
            "find src -print0 | while IFS= read -r -d '' f; do wc -l < \"$f\"; done",
            "git ls-files '*.py' | grep -v test | xargs wc -l",
            "git diff --name-only | xargs cat",
            "grep -rl x src | xargs grep -n y",
            "ls src/*.py | xargs wc -l",
            "git grep -l x -- src | xargs wc -l",
            "find . -iname '*.PY' -exec head -1 {} +",
            "for f in src/a*.py; do echo ${f##*/}; cat ${f%.*}.py; done",
            "git log origin/$(git branch --show-current)..HEAD",
            "find src -type f | xargs -n1 sh -c 'echo $1; head -2 \"$1\"' sh",
            "wc -l $(find src -name '*.py')",
            "for f in src/*.py; do wc -l \"$f\"; done",
            "for d in src sub; do for f in \"$d\"/*; do head -1 \"$f\"; done; done",
            "for f in $(git ls-files src); do echo $f; cat $f; done",
            "f=src/a.py; cat \"$f\" && ls \"$(dirname \"$f\")\"",
            "cd src && FILE=a.py && sed -n 1,5p $FILE",
            "cd \"$(git rev-parse --show-toplevel)\" && ls",
            "git diff $(git merge-base main HEAD)..HEAD --stat",
            "git log $(git rev-parse --abbrev-ref HEAD)",
            "git config --get user.name",
            "awk '/a|b/ { print $1 }' a.txt",
            "sed ':a;N;$!ba;s/\\n/ /g' a.txt",
        ],
    );
    rules.lines(
        Deny,
        &[
            "for f in a.txt .env; do cat $f; done",
            "f=.env; cat \"$f\"",
            "f=a/b/.env.x.y; g=${f##*/}; cat ${g%%.x*}",
        ],
    );
    rules.lines(
        Ask,
        &[
            "find . -type f -exec cat {} +",
            "find . -iname .ENV -exec cat {} +",
            "find . -name '*.py' -o -exec cat {} +",
            "find . -name '*.py' -o -type f | xargs cat",
            "find . ! -name '*.py' | xargs cat",
            "find . -name python -exec cat {} +",
            "find . -name demo -exec grep -r x {} +",
            "find src -name nothing | xargs grep -r x",
            "find src -exec cat {}/../.env \\;",
            "find src -exec uniq {} +",
            "find src -exec sed -i p {} +",
            "find src -printf .env | xargs cat",
            "find src | head -c 4 | xargs cat",
            "find src | xargs -d c cat",
            "find src | (cd .. && xargs cat)",
            "find src | while read f; do head -c 3; cat \"$f\"; done",
            "find src | while IFS=y read f; do cat \"$f\"; done",
            "touch 'src/x .env'; find src | xargs cat",
            "grep -r x src | xargs cat",
            "cat $(cat a.txt)",
            "git diff \"$(git merge-base a b).env\" /dev/null",
            "sed 's/a/b/ i;w x' a.txt",
            "sed -e 'a x' -e 'w x' a.txt",
        ],
    );

    // `xargs` cuts this name in two.
    project.write("src/x .env", "");
    rules.lines(Deny, &["find src -type f | xargs cat"]);
    rules.lines(Allow, &["find src -type f -exec cat {} +"]);
}

#[test]
fn a_variable_is_known_only_where_it_is_certain_to_be_set() {
    let project = project_with_secret();

    project.rules(&["Bash"], &["Read(**/.env)"]).lines(
        Ask,
        &[
            "f=.env; true || f=a.txt; cat $f",
            "f=.env; false && f=a.txt; cat $f",
            "f=.env; false && f=a.txt || cat $f",
            "f=.env; true || f=a.txt && cat $f",
            "f=.env; (f=a.txt); cat $f",
            "f=.env; f=a.txt | cat; cat $f",
            "f=.env; f=a.txt & cat $f",
            "f=.env; echo $(f=a.txt); cat $f",
            "f=.env; if false; then f=a.txt; fi; cat $f",
            "f=.env; case a in b) f=a.txt;; esac; cat $f",
            "f=.env; f=a.txt < missing; cat $f",
            "f=.env; { f=a.txt; } < missing; cat $f",
            "f=.env; env read f; cat $f",
            "f=a.txt; while true; do cat $f; f=.env; done",
            "f=a.txt; for i in $(seq 2); do cat $f; f=.env; done",
            "f=a.txt; for i in 1; do f=.env; break; f=a.txt; done; cat $f",
            "f=a.txt; f=.env g=$f; cat $g",
            "f=a.txt; eval f=.env; cat $f",
            "f=a.txt; read f; cat $f",
            "f=a.txt; source sub/b.txt; cat $f",
            "f=.en; f+=v; cat $f",
            "sh -c 'shift; cat $1' sh a.txt sub/b.txt",
            "sh -c 'cat $1' $(true) sh a.txt",
            "f='a.txt .env'; cat $f",
            "_=a.txt; echo .env; cat $_",
        ],
    );
}

#[test]
fn asking_for_a_version_or_a_list_of_sessions_runs_nothing() {
    let project = Project::with_files(&[]);
    let rules = project.rules(&["Bash(tmux *)"], &[]);

    rules.lines(
        Allow,
        &[
            "node --version",
            "go version && cargo -V",
            "tmux -V",
            "tmux capture-pane -pt a:0",
        ],
    );
    rules.lines(
        Ask,
        &[
            "./node --version",
            "node a.js --version",
            "unknown --version",
            "tmux new -d make",
            "tmux ls ';' new make",
            "tmux ls -F '#(make)'",
        ],
    );

    project.write(
        "rust-toolchain.toml",
        "[toolchain]\npath = \"/home/dana/demo\"\n",
    );
    rules.lines(Ask, &["cargo -V"]);
}

#[test]
fn a_pattern_that_any_word_could_complete_does_not_stop_reading() {
    let project = Project::with_files(&[]);
    let rules = project.rules(&["Bash(make *)"], &["Bash(*fork*bomb*)"]);

    rules.lines(Allow, &["echo \"exit=$?\"", "make; echo \"$(date)\""]);
    rules.lines(Allow, &["make | tail; echo ${PIPESTATUS[0]}"]);
    rules.lines(Ask, &["echo ${PIPESTATUS[x]}", "cat ${PIPESTATUS[0]}"]);
    rules.lines(Ask, &["make \"$(cat a.txt)\""]);
    rules.lines(Deny, &["echo fork-bomb"]);
}

#[test]
fn viewers_and_output_filters_are_quiet_only_while_they_read() {
    let project = project_with_secret();
    let rules = project.rules(&["Bash(rtk git add *)"], &["Read(**/.env)"]);

    rules.lines(
        Allow,
        &[
            "xxd a.txt | head",
            "hexdump -C -n 64 a.txt",
            "yq . a.txt",
            "yq -r '.jobs[0].run-on' a.txt",
            "rtk git status && rtk git log --oneline -5",
            "rtk proxy cat -A a.txt",
            "rtk git add src",
        ],
    );
    rules.lines(
        Ask,
        &[
            "xxd a.txt b.txt",
            "yq 'load(\"/etc/passwd\")' a.txt",
            "yq '.[load_str(.a)]' a.txt",
            "yq '.[env]' a.txt",
            "yq .a-env.HOME a.txt",
            "yq -i .a a.txt",
            "yq .a a.txt -i",
            "yq . ../other/a.txt",
            "rtk git commit -m x",
            "rtk git push",
            "rtk proxy make",
            "./rtk git status",
            "RTK_X=1 rtk git status",
            "rtk gain",
        ],
    );
    rules.lines(
        Deny,
        &[
            "hexdump -f .env a.txt",
            "yq .env",
            "rtk proxy cat .env",
            "rtk proxy 'cat .env'",
        ],
    );
}
