"""Rules on a client's shell and file tools mean what they say, from the hook to the log."""

import json
import subprocess

import pytest

SECRET = "deny = ['Read(**/.env)']"

# The rules, the tool, its main argument, and the verdict.
CASES = [
    ("allow = ['Bash(rm *)']", "Bash", "rm -rf build", "ask"),
    ("allow = ['Bash(git push *)']", "Bash", "git push origin main", "ask"),
    ("allow = ['Bash(git *)']", "Bash", "git config core.hooksPath tools/hooks", "ask"),
    ("allow = ['Bash(git *)']\ndeny = ['Edit(data/**)']", "Bash", "git rm -r data", "deny"),
    ("allow = ['Bash(git push *)']\ndeny = ['Bash(git push --force*)']", "Bash", "git push origin --force", "deny"),
    ("deny = ['Read(tracked.env)']", "Bash", "git diff", "ask"),
    ("deny = ['Read(tracked.env)']", "Bash", "git grep KEY", "ask"),
    ("deny = ['Read(**/*.{pem,key})']", "Read", "a.pem", "deny"),
    ("deny = ['Read(log[[:digit:]])']", "Read", "log1", "deny"),
    ("allow = ['Edit(**)']", "Write", ".github/hooks/a.json", "ask"),
    ("allow = ['Edit(**)']", "Write", "scripts/git/pre-commit", "ask"),
    (SECRET, "Grep", "", "allow"),
    (SECRET, "Grep", "*.py", "allow"),
    (SECRET, "Bash", "git check-ignore .env", "allow"),
    (SECRET, "Bash", "cp .env.example .env", "ask"),
    ("allow = ['Read(~/lib/**)']", "Bash", "cat ~/lib/x.go", "allow"),
    ("allow = ['Bash(go test *)', 'Edit(./**)']", "Bash", "go test ./... | tail -5 > out.log", "allow"),
    ("allow = ['Bash(tmux *)']", "Bash", "tmux -V", "allow"),
    ("allow = ['Bash(sed *)', 'Edit(./**)']", "Bash", r"sed -i '1i\    import os' src/a.py", "allow"),
    ("deny = ['Bash(*fork*bomb*)']", "Bash", 'echo "exit=$?"', "allow"),
    ("", "Bash", "find . -name '*.py' -exec grep -l x {} +", "allow"),
    ("", "Bash", 'for f in src/*.py; do wc -l "$f"; done', "allow"),
    ("", "Bash", "node --version", "allow"),
]


@pytest.fixture
def repository(home):
    """A project with an ignored `.env`, an edited `tracked.env`, and its hooks in `scripts/git`."""
    for name in ["src/a.py", "data/x.csv", "build/out", "tracked.env", ".env", ".env.example"]:
        (home.project / name).parent.mkdir(exist_ok=True)
        (home.project / name).write_text("KEY=placeholder\n")
    (home.project / ".gitignore").write_text(".env\n")

    for words in ["init -q", "add -A", "config core.hooksPath scripts/git"]:
        subprocess.run(["git", *words.split()], cwd=home.project, check=True)
    (home.project / "tracked.env").write_text("KEY=not yet committed\n")
    return home


def apply(home, permissions):
    home.apply(f"[approval]\nwait = '0s'\n[permissions]\n{permissions}")


def hook(home, tool, value):
    arguments = {
        "Bash": {"command": value},
        "Grep": {"pattern": "KEY", "glob": value},
        "Read": {"file_path": value},
        "Write": {"file_path": value, "content": ""},
    }[tool]
    event = {"hook_event_name": "PreToolUse", "cwd": str(home.project), "tool_name": tool, "tool_input": arguments}
    return home.cli("hook", stdin=json.dumps(event), code=None, env={"CLAUDE_PROJECT_DIR": str(home.project)})


@pytest.mark.parametrize(("permissions", "tool", "value", "verdict"), CASES, ids=[" ".join(it[1:]) for it in CASES])
def test_a_rule_means_what_it_says(repository, permissions, tool, value, verdict):
    apply(repository, permissions)
    done = hook(repository, tool, value)

    assert repository.log()[-1]["verdict"] == verdict
    assert done.returncode == (0 if verdict == "allow" else 2)


def test_an_approved_deletion_does_not_take_a_file_that_came_later(repository):
    apply(repository, "")
    hook(repository, "Bash", "rm -rf build")
    repository.approve(repository.pending()[0]["id"])
    assert hook(repository, "Bash", "rm -rf build").returncode == 0

    hook(repository, "Bash", "rm -rf build")
    repository.approve(repository.pending()[0]["id"])
    (repository.project / "build/later.txt").write_text("new work\n")

    assert hook(repository, "Bash", "rm -rf build").returncode == 2
    assert repository.log()[-1]["outcome"] == "conflict"


def test_the_reason_names_the_command_that_needs_a_rule(repository):
    apply(repository, "")
    hook(repository, "Bash", "ls && make")

    assert "no rule allows `make`" in json.dumps(repository.log()[-1]["because"])


def test_check_names_each_allow_that_has_no_force(repository):
    forceless = {"rm *": "delete", "git push*": "publish", "npm publish:*": "publish", "curl -X POST *": "send"}
    rules = [f"Bash({pattern})" for pattern in [*forceless, "git push --dry-run *", "git commit *"]]
    apply(repository, f"allow = {json.dumps(rules)}")

    said = repository.cli("check").stdout
    for pattern, effect in forceless.items():
        assert f"`Bash({pattern})` has no force: a command that would {effect} always asks" in said
    assert said.count("has no force") == len(forceless)
