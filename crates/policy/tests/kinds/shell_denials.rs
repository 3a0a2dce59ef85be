//! A deny holds however the call is spelled, and protected files ask however they are reached.

use byleave_policy::Verdict::{Allow, Ask, Deny};

use super::project::Project;

#[test]
fn an_options_place_and_spelling_do_not_matter() {
    let project = Project::with_files(&[]);
    let denied = [
        "Bash(git push --force*)",
        "Bash(git commit --no-verify *)",
        "Bash(rm -rf *)",
        "Bash(curl -X PURGE *)",
        "Bash(kubectl --namespace=prod *)",
        "Bash(npm install --save-dev *)",
        "Bash(go test -race *)",
        "Bash(deploy staging web *)",
        "Bash(git branch -D *)",
        "Bash(docker run --privileged *)",
    ];
    let rules = project.rules(&["Bash"], &denied);

    rules.lines(
        Deny,
        &[
            "git push origin main --force",
            "git push origin -uf main",
            "git -C sub push --forc",
            "git push origin +main",
            "git push origin --force-with-lease=main",
            "sudo git push origin -f",
            "git commit -anm x",
            "git commit -m x --no-veri",
            "rm -fr sub",
            "rm sub -R -vf",
            "/bin/rm --recursive --force sub",
            "curl example.com -XPURGE",
            "curl -s --request PURGE example.com",
            "kubectl get pods -n prod",
            "npm i x -D",
            "git branch --delete old -f",
            "docker container run -it --privileged x",
            "go test ./... -race",
            "deploy -v staging --fast web",
        ],
    );
    rules.lines(
        Ask,
        &[
            "git push origin main",
            "git push --follow-tags",
            "rm -r sub",
            "git commit \"$x\"",
            "kubectl get pods -n \"$x\"",
        ],
    );
    rules.lines(
        Allow,
        &[
            "git stash push -f",
            "git fetch --force",
            "git branch -d merged",
            "git commit -m --no-verify",
            "git commit -mnew",
            "git commit -am \"$x\"",
            "git commit --no-edit",
            "curl -X GET example.com/PURGE",
            "kubectl get pods -n dev",
            "npm install --save x",
            "go test -run x -cover -count=1 -trace t",
            "deploy production staging web",
        ],
    );
}

#[test]
fn a_program_may_change_the_paths_that_it_names() {
    let project = Project::with_files(&["data/x.csv", "src/a.py", "build/out"]);
    let rules = project.rules(&["Bash"], &["Edit(data/**)", "Edit(build/**)"]);

    rules.lines(
        Deny,
        &[
            "git rm -r data",
            "git mv data/x.csv y",
            "git mv a.txt data",
            "git checkout -- data",
            "git checkout HEAD data/x.csv",
            "git restore data",
            "git -C data restore x.csv",
            "git stash push data",
            "git clean -f data",
            "gzip data/x.csv",
            "black data",
            "perl -pi -e s/a/b/ data/x.csv",
            "python3 tool.py --out=data/new.csv",
            "bash tool.sh data/x.csv",
            "cc a.c -odata/a.out",
            "cd data && convert a.png b.png",
            "npx prettier --write data",
            "ruff check --fix data",
            "pytest --basetemp data",
            "tar xf a.tar -C data",
            "tar czf data/a.tgz src",
            "tar cf a.tar data --remove-files",
            "zip -rm a.zip data",
            "zip -b src data/a.zip src",
            "rsync -a src/ data/",
            "rsync -a --remove-source-files data/ copy/",
            "yq -i .a data/x.csv",
            "cd data && curl -O example.com/y.csv",
            "git apply <<'E'\n--- a/data/x.csv\n+++ b/data/x.csv\nE",
        ],
    );
    rules.lines(
        Ask,
        &[
            "black .",
            "echo data/x.csv | xargs gzip",
            "gzip $(cat a.txt)",
            "git checkout .",
            "git restore '*.csv'",
            "git restore :/",
            "git switch other",
            "git stash",
            "git pull",
        ],
    );
    rules.lines(
        Allow,
        &[
            "cat data/x.csv",
            "cp data/x.csv src/",
            "tar czf a.tgz data",
            "tar -cvf a.tar src data",
            "zip -qr a.zip data",
            "rsync -av data/ copy/",
            "git add data",
            "git commit -m data",
            "git log -p -- data",
            "git rm --cached data/x.csv",
            "git restore --staged data",
            "git restore src '*.py'",
            "git checkout -- src",
            "git checkout -b data",
            "git stash push src",
            "git reset HEAD data",
            "black src \"src/$x\"",
            "find src -name '*.py' -exec black {} +",
            "kill $(cat a.txt)",
            "python3 data/x.csv",
            "pytest -q data",
            "uv run ruff check .",
            "npm run build",
            "make build",
            "docker exec box touch data/x.csv",
        ],
    );
}

#[test]
fn a_command_that_changes_a_protected_file_indirectly_asks() {
    let project = Project::with_files(&[".vscode/settings.json"]);
    project.write("hooks.diff", "--- /dev/null\n+++ b/.claude/settings.json\n");
    project.write("plain.diff", "--- a/a.txt\n+++ b/a.txt\n");
    project.git("config alias.cfg config");
    project.git("config alias.up push");
    let rules = project.rules(&["Bash"], &[]);

    rules.lines(
        Ask,
        &[
            "git config core.hooksPath tools/hooks",
            "git config set core.fsmonitor x",
            "git config --global alias.x y",
            "git config --comment --list core.editor x",
            "git config core.editor --get",
            "git config core.editor --",
            "git config --unset core.hooksPath",
            "git config -f .git/config a.b c",
            "git cfg core.hooksPath x",
            "git up",
            "uv run git config core.hooksPath x",
            "git remote set-url origin x",
            "git init --template=sub",
            "git rebase -x ./x main",
            "git --git-dir=sub status",
            "git checkout HEAD -- .vscode/settings.json",
            "git apply hooks.diff",
            "patch -p1 < hooks.diff",
            "cat plain.diff | git apply",
            "cp hooks.diff plain.diff && git apply plain.diff",
            "install x .git/hooks/pre-commit",
            "python3 tool.py .mcp.json",
            "pre-commit install",
            "claude mcp add x y",
            "tar xzf a.tgz",
            "unzip -o a.zip",
            "wget example.com/.mcp.json",
        ],
    );
    rules.lines(
        Allow,
        &[
            "git config core.hooksPath",
            "git config --global --list",
            "git config -f sub/x.ini a.b c",
            "git remote -v",
            "git add .vscode/settings.json",
            "git rebase main",
            "git apply plain.diff",
            "git apply --check hooks.diff",
            "patch -p1 -i plain.diff",
            "source .bashrc",
            "pre-commit run",
            "claude mcp list",
            "tar xzf a.tgz -C sub",
            "tar czf a.tgz sub",
            "unzip -l a.zip",
            "wget example.com/a.json",
        ],
    );
}

#[test]
fn clients_hooks_and_the_folder_of_gits_hooks_are_protected() {
    let project = Project::with_files(&[]);
    let rules = project.rules(&["Edit(**)", "Bash(ln *)"], &[]);

    rules.files(
        Ask,
        "Write",
        &[
            ".github/hooks/x.json",
            ".windsurf/hooks.json",
            ".devin/config.json",
            ".opencode/tools/x.ts",
            ".codex/rules/x.rules",
            ".claude/skills/x/SKILL.md",
            ".claude/agents/x.md",
            ".gemini/commands/x.toml",
        ],
    );
    let honest = [".github/workflows/ci.yml", "CLAUDE.md", "tools/lint.sh"];
    rules.files(Allow, "Write", &honest);

    let hooks = [
        "tools/git hooks/pre-commit",
        "team.gitconfig",
        "shared/hooks/pre-push",
    ];
    rules.files(Allow, "Write", &hooks);

    project.git("config include.path ../team.gitconfig");
    project.write(
        "team.gitconfig",
        "[Core] HooksPath = \"tools/git hooks\" ; ours\r\n",
    );
    project.write(
        "../.gitconfig",
        "[core]\n\thooksPath = ~/demo/shared/hooks\n",
    );
    rules.files(Ask, "Write", &hooks);
    rules.files(Allow, "Write", &honest);
    rules.lines(Ask, &["ln -s sub tools"]);
}

const SHOWING_TRACKED_FILES: &[&str] = &[
    "git diff HEAD",
    "git diff --cached",
    "git -C sub diff HEAD",
    "git diff --stat -p HEAD",
    "git diff --src-prefix --stat HEAD",
    "git diff HEAD -- '.e*'",
    "git diff --raw -p HEAD",
    "rtk git diff HEAD",
    "git grep KEY",
    "git grep sub",
    "git grep -A 3 sub",
    "git show",
    "git log -p",
    "git log -p --grep sub",
    "git log -p --full-diff -- sub",
    "git stash show -p",
    "git status -vv -- sub",
];

#[test]
fn git_does_not_print_a_tracked_file_that_is_denied() {
    let project = Project::with_files(&[".env"]);
    let rules = project.rules(&[], &["Read(**/.env)"]);

    rules.lines(Ask, SHOWING_TRACKED_FILES);
    rules.lines(Allow, &["git diff"]);

    project.write(".env", "KEY=secret\n");
    rules.lines(Ask, &["git diff", "git diff .", "git diff -U1 | head"]);
    rules.lines(
        Deny,
        &["git diff .env", "git show :.env", "git log -L1,2:.env"],
    );
    rules.lines(
        Allow,
        &[
            "git status",
            "git log --oneline -5 -- .env",
            "git diff --stat",
            "git diff --raw",
            "git diff --compact-summary",
            "git diff --cached --name-only",
            "git diff sub",
            "git diff HEAD -- sub a.txt",
            "git diff -- . ':!.env'",
            "git grep -n KEY -- '*.txt'",
            "git grep KEY sub",
            "git show HEAD:a.txt",
            "git show --stat HEAD",
        ],
    );

    for format in ["--index-version 4", "--index-version 3", "--split-index"] {
        project.git(&format!("update-index {format}"));
        rules.lines(Ask, &["git diff"]);
    }
}

#[test]
fn git_reads_freely_beside_a_denied_file_that_it_does_not_track() {
    let project = Project::with_files(&["sub/a-long-name.txt"]);
    project.write(".env", "KEY=secret\n");
    let rules = project.rules(&["Bash(git add *)"], &["Read(**/.env)"]);

    for format in ["2", "4"] {
        project.git(&format!("update-index --index-version {format}"));
        rules.lines(Allow, SHOWING_TRACKED_FILES);
    }
    rules.lines(Ask, &["git add -A && git diff --cached"]);

    project.write(".gitignore", ".env\n");
    rules.lines(Allow, &["git add -A && git diff --cached | head"]);
    rules.lines(Ask, &["git add -f . && git diff --cached"]);
}

#[test]
fn a_read_rule_stops_only_what_reveals_the_file() {
    let project = Project::with_files(&[".env.example", "keys/a"]);
    project.write(".env", "KEY=secret\n");
    let rules = project.rules(&["Bash"], &["Read(**/.env)", "Read(keys/**)"]);

    rules.lines(
        Allow,
        &[
            "git check-ignore .env",
            "git ls-files .env",
            "ls -l .env",
            "git rm --cached .env",
        ],
    );
    rules.lines(
        Ask,
        &[
            "cp .env.example .env",
            "echo A=1 >> .env",
            "touch .env",
            "tar czf a.tgz .",
            "zip -r a.zip .",
        ],
    );
    rules.lines(
        Deny,
        &[
            "cp .env x",
            "mv .env x",
            "ln .env x",
            "sed -i p .env",
            "cat <> .env",
            "git add .env",
            "cp .env.example .env && cat .env",
            "ls keys",
            "ls keys/a",
        ],
    );
}

#[test]
fn a_path_pattern_means_what_its_author_expects() {
    let project = Project::with_files(&[]);
    let denied = [
        "Read(**/*.{pem,key})",
        "Read(log[[:digit:]].txt)",
        "Read({private,docs/internal}/**)",
        "Read(app/[id]/token.ts)",
        "Read({{name}}/x)",
        "Read(open[bracket)",
        "Read(caf?.md)",
        "Read([à-ü].md)",
    ];
    let rules = project.rules(&["Edit(src/**/*.{ts,tsx})"], &denied);

    rules.files(
        Deny,
        "Read",
        &[
            "a.pem",
            "sub/a.key",
            "log7.txt",
            "private/a",
            "docs/internal/a",
            "app/[id]/token.ts",
            "{{name}}/x",
            "open[bracket",
            "café.md",
            "é.md",
            "line\nbreak/a.pem",
        ],
    );
    rules.files(
        Allow,
        "Read",
        &["a.pub", "logs.txt", "docs/a", "name/x", "e.md"],
    );
    rules.files(Allow, "Write", &["src/a.ts", "src/ui/a.tsx"]);
    rules.files(Ask, "Write", &["src/a.js", "src/a.ts/b"]);
}
