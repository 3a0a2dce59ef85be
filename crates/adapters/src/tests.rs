//! Tests of the translation alone. The end-to-end tests run it against a map and real clients.

use super::*;

fn parse(client: Client, event: &str) -> Result<Option<HookCall>, AdapterError> {
    let dirs = Dirs {
        home: "/home/dana".into(),
        cwd: "/project".into(),
        byleave_home: "/home/dana/.config/byleave".into(),
    };

    HookCall::parse(client, event.into(), &dirs)
}

fn json(text: &str) -> Json {
    text.parse().unwrap()
}

#[test]
fn a_line_that_runs_elsewhere_is_judged_with_a_cd_that_a_rewrite_must_keep() {
    let event = r#"{"tool_name": "Bash", "cwd": "/other place", "tool_input": {"command": "ls"}}"#;
    let call = parse(Client::Codex, event).unwrap().unwrap();

    assert_eq!(call.project(), Path::new("/project"));
    assert_eq!(
        call.arguments().get_str("command").unwrap(),
        "cd '/other place'\nls"
    );

    let kept = call.allow(json(r#"{"command": "cd '/other place'\nls -l"}"#));
    assert!(matches!(kept, Ok(Some(_))));

    let dropped = call.allow(json(r#"{"command": "ls -l"}"#));
    assert!(matches!(dropped, Err(AdapterError::CannotRewrite { .. })));
}

#[test]
fn a_path_that_the_client_may_decode_is_judged_in_each_reading() {
    let event = r#"{"tool_name": "read_file", "tool_input": {"file_path": "/a/%252eenv"}}"#;
    let call = parse(Client::Gemini, event).unwrap().unwrap();

    assert_eq!(call.tool(), "ReadMany");
    assert_eq!(
        call.arguments().get("paths").unwrap().text(),
        r#"["/a/%252eenv","/a/%2eenv","/a/.env"]"#
    );
}

#[test]
fn another_clients_event_is_an_error_and_an_unknown_tool_is_not() {
    let event = r#"{"hook_event_name": "BeforeTool", "tool_name": "no_such_tool"}"#;

    assert!(matches!(parse(Client::Gemini, event), Ok(None)));
    assert!(matches!(
        parse(Client::ClaudeCode, event),
        Err(AdapterError::UnexpectedGeminiEvent)
    ));
}

fn replacement(client: Client, event: &str) -> Result<Json, AdapterError> {
    let call = parse(client, event).unwrap().unwrap();

    call.contain(call.arguments(), Path::new("/my bin/byleave"), "abc")
}

#[test]
fn a_contained_line_is_replaced_and_every_other_argument_is_kept() {
    let event = r#"{"tool_name": "bash", "tool_input":
        {"command": "ls", "workdir": "sub", "timeout": 5, "description": "List"}}"#;

    let call = parse(Client::Opencode, event).unwrap().unwrap();
    let line = call.shell_line(call.arguments()).unwrap();
    assert_eq!(line.line, "ls");
    assert_eq!(line.folder, Path::new("/project/sub"));

    let answer = replacement(Client::Opencode, event).unwrap();
    let arguments = answer.get("args").unwrap();
    let command = arguments.get_str("command").unwrap();
    assert!(command.starts_with("'/my bin/byleave' exec abc"));
    assert_eq!(
        arguments.without(&["command"]).to_value(),
        json(r#"{"workdir": "sub", "timeout": 5, "description": "List"}"#).to_value()
    );
}

#[test]
fn only_a_line_for_a_posix_shell_can_be_contained() {
    for event in [
        r#"{"tool_name": "PowerShell", "tool_input": {"command": "dir"}}"#,
        r#"{"tool_name": "Read", "tool_input": {"file_path": "/a", "command": "ls"}}"#,
    ] {
        let call = parse(Client::ClaudeCode, event).unwrap().unwrap();

        assert!(!call.can_be_contained());
        assert!(matches!(
            replacement(Client::ClaudeCode, event),
            Err(AdapterError::CannotContain { .. })
        ));
    }
}

#[test]
fn the_last_command_is_found_past_quotes_and_redirections() {
    for (line, last) in [
        ("cat a | grep b", " grep b"),
        (
            "make && grep 'a|b' \"c;d\" e\\&f;\n",
            " grep 'a|b' \"c;d\" e\\&f",
        ),
        ("grep a b 2>&1 &>log", "grep a b 2>&1 &>log"),
        ("grep a b || false", " false"),
        ("grep a b &", ""),
    ] {
        assert_eq!(shell::last_command(line), last);
    }
}
