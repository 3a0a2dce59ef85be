//! Web addresses, recipients and words. Nothing here is contacted.

use byleave_policy::Verdict::{Allow, Deny};
use byleave_policy::kinds::{recipient, url};

use super::scene::{Judge, Scene};

fn hosts<'a>(scene: &'a Scene, hosts: &str, permissions: &str) -> Judge<'a> {
    scene.judge(
        &["fetch"],
        &format!("scope = {{ hosts = [{hosts}] }}"),
        permissions,
    )
}

#[test]
fn hosts_are_compared_parsed() {
    let scene = Scene::new();
    let judge = hosts(&scene, "'example.com'", "");
    let honest = [
        "https://example.com",
        "http://example.com/",
        "HTTPS://EXAMPLE.com/A",
        "example.com/page",
        "example.com:443/page",
        "https://example.com./",
        "https://example.com/@dana",
        "https://example.com?to=a@other.test",
        "https://example.com#@other.test",
        "https://example.com/two words/é",
        "example.com/?next=https://other.test/",
    ];
    judge.expect(Allow, "fetch", &honest);
    let others = [
        "https://example.com.other.test/",
        "https://example.com@other.test/",
        "https://example.com:x@other.test/",
        "https://notexample.com/",
        "https://www.example.com/",
        "https://other.test/example.com",
        "https://other.test#example.com",
        "https://example.com:8443/",
        "http://example.com:443/",
        "ftp://example.com/",
        "file:///etc/passwd",
        "javascript:1//example.com",
        "view-source:https://example.com/",
        "",
    ];
    judge.expect(Deny, "fetch", &others);
}

#[test]
fn spellings_that_parsers_disagree_on_are_refused() {
    let scene = Scene::new();
    let disputed = [
        "https://example.com\\@other.test/",
        "https://example.com\\.other.test/",
        "https://other.test@example.com/",
        "https:example.com",
        "https:/example.com",
        "https:///example.com",
        "//example.com",
        " https://example.com",
        "https://exa\tmple.com/",
        "https://example.com/\r\nHost: other.test",
        "https://%65xample.com/",
        "https://example。com/",
        "https://ｅxample.com/",
        "https://exam\u{ad}ple.com/",
        "https://straße.example/",
        "http://0x7f.0.0.1/",
        "http://2130706433/",
        "http://127.1/",
        "http://0177.0.0.1/",
    ];
    hosts(&scene, "'*', '127.0.0.1'", "").expect(Deny, "fetch", &disputed);
    hosts(&scene, "'bücher.example'", "").expect(
        Allow,
        "fetch",
        &["https://BÜCHER.example/", "https://xn--bcher-kva.example/"],
    );
}

#[test]
fn wildcards_cover_subdomains_but_nothing_private() {
    let scene = Scene::new();
    let judge = hosts(&scene, "'*.example.com', 'https://secure.test:8443'", "");
    judge.expect(
        Allow,
        "fetch",
        &[
            "a.example.com",
            "https://a.b.example.com/",
            "secure.test:8443",
        ],
    );
    judge.expect(
        Deny,
        "fetch",
        &[
            "example.com",
            "aexample.com",
            "http://secure.test:8443/",
            "secure.test",
        ],
    );
    let private = [
        "localhost",
        "app.localhost",
        "intranet",
        "printer.local",
        "metadata.google.internal",
        "127.0.0.1",
        "0.0.0.0",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.0.1",
        "169.254.169.254",
        "100.100.100.200",
        "[::1]",
        "[::]",
        "[::ffff:127.0.0.1]",
        "[fd00::1]",
        "[fe80::1]",
        "[64:ff9b::7f00:1]",
        "[2002:7f00:1::]",
    ];
    let judge = hosts(&scene, "'*'", "");
    judge.expect(Deny, "fetch", &private);
    judge.expect(
        Allow,
        "fetch",
        &["other.test", "203.0.114.7", "[2606:4700::1]"],
    );
}

#[test]
fn a_private_address_is_covered_when_listed_unless_it_is_byleaves_own() {
    let scene = Scene::new();
    let judge = hosts(&scene, "'localhost:*', '127.0.0.1:3000'", "");
    judge.expect(
        Allow,
        "fetch",
        &["http://localhost:5173/", "http://127.0.0.1:3000/"],
    );
    judge.expect(
        Deny,
        "fetch",
        &["http://127.0.0.1:3001/", "http://localhost:7070/requests"],
    );
}

#[test]
fn a_denied_host_is_denied_on_every_scheme_and_port() {
    let scene = Scene::new();
    let judge = hosts(&scene, "'*:*'", "deny = ['WebFetch(domain:other.test)']");
    judge.expect(Deny, "fetch", &["other.test", "http://OTHER.test.:8080/"]);
    judge.expect(Allow, "fetch", &["http://another.test:8080/"]);
}

#[test]
fn patterns_that_would_mislead_are_errors() {
    for pattern in [
        "example.com/docs",
        "*example.com",
        "ftp://example.com",
        "example.com:http",
        "*.10.0.0.1",
        "",
    ] {
        assert!(url::HostPattern::parse(pattern).is_err(), "{pattern}");
    }
    for pattern in [
        "dana*@example.com",
        "a@example.com, b@example.com",
        "*@",
        "",
    ] {
        assert!(recipient::Pattern::parse(pattern).is_err(), "{pattern}");
    }
}

#[test]
fn every_recipient_must_be_covered() {
    let scene = Scene::new();
    let scope = "scope = { recipients = ['example.com', '*.corp.test', 'sam@other.test', '#general', 'C024BE91L'] }";
    let judge = scene.judge(&["look_up"], scope, "");
    let honest = [
        "dana@example.com",
        "Dana@EXAMPLE.com",
        "o'neil+news@example.com",
        "Dana Ré <dana@example.com>",
        "\"Ré, Dana\" <dana@example.com>",
        "a@example.com, b@eu.corp.test; sam@other.test",
        "#general",
        "C024BE91L",
    ];
    judge.expect(Allow, "look_up", &honest);
    let others = [
        "x@other.test",
        "x@example.com.other.test",
        "x@notexample.com",
        "x@corp.test",
        "a@example.com, x@other.test",
        "a@example.com x@other.test",
        "a@example.com <x@other.test>",
        "\"x@other.test\" <a@example.com>",
        "x@other.test@example.com",
        "x%other.test@example.com",
        "\"x@other.test\"@example.com",
        "a@example.com\nBcc: x@other.test",
        "#random",
        "c024be91l",
    ];
    judge.expect(Deny, "look_up", &others);
}

#[test]
fn a_word_may_not_become_an_option() {
    let scene = Scene::new();
    let judge = scene.judge(&["show"], "", "");
    judge.expect(
        Allow,
        "show",
        &["fix-login", "HEAD~2", "v1.0..main", "HEAD@{2 days ago}"],
    );
    judge.expect(
        Deny,
        "show",
        &[
            "--output=marker",
            "-p",
            " --output=marker",
            "HEAD\n--output=marker",
        ],
    );
}

#[test]
fn a_recipients_domain_holds_only_a_domains_characters() {
    let scene = Scene::new();
    let judge = scene.judge(&["look_up"], "scope.recipients = ['*.example.com']", "");
    judge.expect(Allow, "look_up", &["dana@a-b.example.com"]);
    judge.expect(Deny, "look_up", &["dana@other.test/.example.com"]);
}
