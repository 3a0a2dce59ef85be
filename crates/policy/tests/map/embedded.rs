//! Servers that have the gate inside them.

use byleave_policy::{Connection, Grants};

use super::*;

const EMBEDDED: &str = "[servers.s]
embedded = true
tools.look = { effect = 'read' }
tools.pay = { effect = 'pay' }
";

fn applied(pins: &Pins) -> Policy {
    let world = World::new();
    let map = Map::load(&[world.source(Level::User, EMBEDDED)], &world.dirs).unwrap();
    Policy::new(map, pins)
}

#[test]
fn its_rows_take_any_arguments_until_the_program_supplies_definitions() {
    let unpinned = applied(&Pins::new());
    let server = &unpinned.map().servers["s"];
    assert_eq!(server.connection, Connection::Embedded);
    assert!(!server.is_proxied());
    expect(
        &unpinned,
        r#"
        allow look {"anything": 1}
        ask   pay {}"#,
    );

    let supplied = applied(&pins(json!([definition("look", json!({ "id": {} }))])));
    expect(
        &supplied,
        r#"
        allow   look {"id": 1}
        invalid look {"anything": 1}
        hidden  pay {}"#,
    );
}

#[test]
fn an_agent_needs_a_pairing_and_grants_for_it() {
    let policy = applied(&Pins::new());
    let agent = |servers: &[&str]| Caller {
        grants: Some(Grants {
            servers: servers.iter().map(ToString::to_string).collect(),
            capabilities: [("s:read".into(), None)].into(),
            ..Grants::default()
        }),
        ..person("dana")
    };

    expect_as(&policy, &agent(&[]), "hidden look {} # not paired");
    expect_as(
        &policy,
        &agent(&["s"]),
        "allow look {}\n deny pay {} # no grant",
    );
}

#[test]
fn it_takes_no_key_about_launching_or_confining() {
    let world = World::new();
    for key in [
        "command = 'x'",
        "url = 'https://example.com'",
        "env = {}",
        "sandbox = true",
        "reach = []",
    ] {
        let source = world.source(Level::User, &format!("{EMBEDDED}{key}"));
        let error = world.load(&[source], &Pins::new()).err().unwrap();
        assert!(error.contains("is embedded"), "{key}: {error}");
    }
}
