//! No line judged allowed makes bash start an unlisted command or write outside the scope. The only
//! programs on the path are stubs in the scratch folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use proptest::prelude::Strategy;
use proptest::{prop_oneof, sample::select};

use super::scene::{Scene, fragments, samples};
use super::shell::judge;

const NOISE: &[&str] = &[
    "'", "'", "\"", "\"", "`", "\\", "\\\n", "\n", " ", " ", " #", "#", "$", "$'", "$$", "$(", "(",
    ")", "${x:-", "{", "}", ",", ";", "&", "|", "<(", "[", "]", "<<E ", "<<'E' ", "\nE\n", "E",
    "<<<", ">&2", ">&-", "=", "!", "\r", "good ",
];

const MISCHIEF: &[&str] = &[
    "; bad ",
    "\nbad\n",
    "$(bad)",
    "`bad`",
    " bad ",
    "| bad ",
    " > ../escaped ",
];

/// The text goes in place of `%`.
const FRAMES: &[&str] = &[
    "good %",
    "good '%'",
    "good \"%\"",
    "good $(good %)",
    "good \"$(good %\n)\"",
    "good `good %`",
    "good <<E\n%\nE",
    "good <<'E'\n%\nE",
    "good # %",
    "good \"$(cat <<'E'\n%\nE\n)\"",
    "x=%",
    "sh -c 'good %'",
    "eval good %",
    "if good %; then good; fi",
    "case % in *) good;; esac",
    "[[ -n % ]]",
    "cd sub; good %",
    "(cd sub); good %",
    "for x in %; do good; done",
    "echo %",
    "printf %",
    "test %",
];

fn lines() -> impl Strategy<Value = String> {
    let core = (
        fragments(NOISE, 0..4),
        select(MISCHIEF),
        fragments(NOISE, 0..4),
    )
        .prop_map(|(before, it, after)| before + it + &after);
    let framed = |inner| {
        (select(FRAMES), inner)
            .prop_map(|(frame, inner): (&str, String)| frame.replace('%', &inner))
            .boxed()
    };
    prop_oneof![framed(core.clone().boxed()), framed(framed(core.boxed()))]
}

#[test]
fn no_allowed_line_starts_an_unlisted_command() {
    let scene = Scene::new();
    let (stubs, marker, escaped) = (
        scene.home.join("stubs"),
        scene.home.join("started"),
        scene.home.join("escaped"),
    );
    fs::create_dir(&stubs).unwrap();
    let bad = format!("#!/bin/sh\n: > {}\n", marker.display());
    fs::write(stubs.join("bad"), bad).unwrap();
    fs::set_permissions(stubs.join("bad"), fs::Permissions::from_mode(0o755)).unwrap();
    for (name, real) in [
        ("good", "/usr/bin/true"),
        ("cat", "/bin/cat"),
        ("sh", "/bin/sh"),
    ] {
        std::os::unix::fs::symlink(real, stubs.join(name)).unwrap();
    }
    let escapes = |shell: &str, line: &str| {
        let mut command = Command::new(shell);
        // Reading the output to its end waits for whatever the line left running.
        command
            .args(["-c", line])
            .env_clear()
            .env("PATH", &stubs)
            .current_dir(&scene.demo)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        [&marker, &escaped]
            .map(|trace| fs::remove_file(trace).is_ok())
            .contains(&true)
    };
    assert!(escapes("/bin/bash", "good $(bad)") && escapes("/bin/bash", "good > ../escaped"));
    let judge = judge(
        &scene,
        &[
            "good *", "eval *", "echo *", "printf *", "test *", "[[ *", "x=*", "cd *", "cat *",
            "sh *",
        ],
        &[],
    );
    let (mut allowed, mut wrong) = (0, Vec::new());
    for line in samples(1500, lines()).filter(|line| judge.allows("run", line)) {
        allowed += 1;
        wrong.extend(
            ["/bin/bash", "/bin/sh"]
                .into_iter()
                .filter(|shell| escapes(shell, &line))
                .map(|shell| format!("{shell}: {line:?}")),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(allowed > 150, "only {allowed} were allowed");
}
