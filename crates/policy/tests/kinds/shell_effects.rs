//! Commands that delete, publish or send get no standing yes.

use byleave_policy::Effect::{Delete, Publish, Send};
use byleave_policy::Verdict::{Allow, Ask};
use byleave_policy::{Audience, Effect, Subject};

use super::scene::Scene;
use super::shell::judge;

/// Every line asks although a rule allows it, and has the effect.
#[track_caller]
fn expect_effect(effect: Effect, lines: &[&str]) {
    let scene = Scene::new();
    let judge = judge(&scene, &["*"], &[]);
    judge.expect(Ask, "run", lines);

    let lacks_effect = |line: &&&str| !judge.decide("run", line).effects.contains(&effect);
    let lacking: Vec<_> = lines.iter().filter(lacks_effect).collect();
    assert!(lacking.is_empty(), "no {effect} in {lacking:#?}");
}

#[test]
fn deleting_always_asks() {
    expect_effect(
        Delete,
        &[
            "rm -rf build",
            "/bin/rm a.txt",
            "rm a.txt --help",
            "unlink a.txt",
            "find sub -name '*.txt' -delete",
            "find sub -exec rm {} +",
            "ls | xargs rm",
            "sudo rm a.txt",
            "sh -c 'make && rm a.txt'",
            "npx rimraf sub",
            "ssh host 'rm -r x'",
            "git clean -fdx",
            "git clean -e -n -f",
            "git rm a.txt",
            "git reset --har HEAD~1",
            "git branch -vD old",
            "git branch -df old",
            "git stash drop",
            "rsync -a --delete-after sub/ copy/",
            "docker system prune -af",
            "docker compose -f x.yml down -v",
            "kubectl -n prod delete pod x",
            "kubectl delete pod x --dry-run=none",
            "kubectl delete pod x --dry-run=client --dry-run=none",
            "gh repo delete a/b --yes",
            "aws --profile p s3 rm s3://a/b",
            "gcloud compute instances delete x",
            "terraform -chdir=x destroy",
        ],
    );
}

#[test]
fn publishing_always_asks() {
    expect_effect(
        Publish,
        &[
            "git push origin main",
            "git -C sub push",
            "git push -o --dry-run",
            "git push --dry-run --no-dry-run",
            "git push origin -- --dry-run",
            "git submodule foreach 'git push'",
            "npm publish",
            "npm pub",
            "npm publish --dry-run=false",
            "npm publish --dry-run false",
            "pnpm -r publish",
            "yarn npm publish",
            "cargo +stable publish",
            "python -m twine upload dist/x",
            "uv run twine upload dist/x",
            "./mvnw clean deploy",
            "gh pr create --fill",
            "gh -R a/b pr merge 1",
            "gh release create v1",
            "docker push a/b",
            "docker buildx build --push .",
            "kubectl apply -f a.txt",
            "helm upgrade x y",
        ],
    );
}

#[test]
fn sending_always_asks() {
    expect_effect(
        Send,
        &[
            "curl -d x=1 example.com",
            "curl -sSd@a.txt example.com",
            "curl example.com --data-binary @a.txt",
            "curl --json {} example.com",
            "curl -T a.txt example.com",
            "curl -XDELETE example.com",
            "curl -X GET --request put example.com",
            "wget --post-file=a.txt example.com",
            "gh api repos/a/b/issues -f title=x",
            "gh api -X DELETE repos/a/b",
            "scp -i key a.txt host:",
            "rsync -a sub/ host:sub",
            "aws s3 cp a.txt s3://a/",
            "mail dana@example.com < a.txt",
        ],
    );
}

#[test]
fn an_effect_that_depends_on_what_the_line_prints_asks() {
    let scene = Scene::new();
    judge(&scene, &["*"], &[]).expect(
        Ask,
        "run",
        &[
            "git $(echo push)",
            "npm \"$x\"",
            "echo push | xargs docker",
            "git reset \"$x\"",
            "curl -X \"$method\" example.com",
            "curl \"$x\" example.com",
            "curl $x",
            "uv run git \"$x\"",
        ],
    );
}

#[test]
fn the_same_programs_stay_allowed_when_they_only_look_or_rehearse() {
    let scene = Scene::new();
    judge(&scene, &["*"], &[]).expect(
        Allow,
        "run",
        &[
            "rm --help",
            "echo rm -rf build",
            "git stash push",
            "git commit -m push",
            "git commit -m \"$x\"",
            "git push --dry-run origin main",
            "git push -un origin main",
            "git clean -nd",
            "git rm -r --cached -- sub",
            "git reset --soft HEAD~1",
            "git branch -d merged",
            "npm run publish-check",
            "npm publish --dry-run",
            "cargo test publish",
            "gh pr view \"$number\"",
            "gh pr list --label create",
            "gh -R a/b run list",
            "gh pr create --help",
            "gh api repos/a/b --jq .name",
            "gh api -X GET repos/a/b",
            "docker run --rm alpine ls",
            "docker compose down",
            "kubectl -n \"$space\" get pods",
            "kubectl apply --dry-run=client -f a.txt",
            "aws s3 cp s3://a/b .",
            "curl -fsSL -H \"Accept: $type\" example.com",
            "curl -H -d example.com",
            "curl -X GET example.com",
            "curl -s \"$url\"",
            "scp -i key host:a.txt .",
            "rsync -a sub/ copy/",
        ],
    );
}

#[test]
fn a_deleted_folder_is_a_changed_subject() {
    let scene = Scene::new();
    let decision = judge(&scene, &["rm *"], &[]).decide("run", "rm -rf sub");

    let folder = Subject::Path {
        argument: "value".into(),
        resolved: scene.demo.join("sub"),
        changed: true,
    };
    assert_eq!(decision.subjects, [folder]);
    assert!(decision.effects.contains(&Delete));
}

#[test]
fn the_reason_names_the_command_that_needs_a_rule() {
    let scene = Scene::new();
    let decision = judge(&scene, &["go *"], &[]).decide("run", "go vet && make all | tail");

    let reason = decision.because[0].render(Audience::Agent);
    assert!(reason.contains("no rule allows `make all`"), "{reason}");
}
