//! Calls that only read inside the project do not ask.

use byleave_policy::Verdict::{Allow, Ask};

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
