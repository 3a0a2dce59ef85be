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
