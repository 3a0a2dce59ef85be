//! What is taken out of results and listings.

use super::access::{PEOPLE, agent, narrowed};
use super::*;

fn filtered(caller: &Caller, tool: &str, arguments: Value, result: &Value) -> Option<Value> {
    let policy = World::new().policy(PEOPLE);
    let call = policy
        .prepare(
            caller,
            &policy.tool(caller, "s", tool).unwrap(),
            Json::of(&arguments),
        )
        .unwrap();
    policy
        .filter_call_result(caller, &call, Json::of(result))
        .ok()
        .map(|result| result.to_value())
}

fn text(text: impl ToString) -> Value {
    json!({ "content": [{ "type": "text", "text": text.to_string() }] })
}

fn both(value: Value) -> Value {
    json!({ "content": text(&value)["content"], "structuredContent": value })
}

#[test]
fn declared_selectors_filter_both_copies() {
    let staff = |fields: Value| json!({ "name": "staff", "fields": fields });
    let all = both(
        json!({ "types": [staff(json!(["name", "salary"])), { "name": "projects", "fields": [] }, { "name": "system" }, {}] }),
    );
    let list = |name, result: &Value| filtered(&person(name), "list", json!({}), result);
    let for_carl = both(json!({ "types": [staff(json!(["name"]))] }));

    assert_eq!(list("carl", &all).as_ref(), Some(&for_carl));
    assert_eq!(
        list("dana", &all).unwrap()["structuredContent"]["types"]
            .as_array()
            .unwrap()
            .len(),
        2
    );

    let prose = json!({ "content": text("staff and projects")["content"], "structuredContent": all["structuredContent"] });
    assert_eq!(list("carl", &prose), Some(for_carl));

    for unfilterable in [
        text("staff and projects"),
        both(json!({ "kinds": [] })),
        both(json!({ "types": "projects" })),
    ] {
        assert_eq!(list("carl", &unfilterable), None);
    }

    let error = |words| json!({ "isError": true, "content": text(words)["content"] });
    assert_eq!(
        list("carl", &error("try staff or system")),
        Some(error("try staff or [hidden]"))
    );
}

#[test]
fn properties_are_hidden_by_collection_and_rows_by_owner() {
    let rows = both(
        json!({ "rows": [{ "user": 7, "salary": 1, "boss": { "budget": 2 } }, { "user": "8" }] }),
    );
    let get =
        |caller: &Caller, kind| filtered(caller, "get", json!({ "type": kind }), &rows).unwrap();

    assert_eq!(
        get(&person("pia"), "staff"),
        both(json!({ "rows": [{ "user": 7, "boss": { "budget": 2 } }, { "user": "8" }] }))
    );
    assert_eq!(
        get(&person("pia"), "projects"),
        both(json!({ "rows": [{ "user": 7, "salary": 1, "boss": {} }, { "user": "8" }] }))
    );
    assert_eq!(get(&person("dana"), "staff"), rows);
    assert_eq!(
        get(&narrowed("carl", false, true), "staff"),
        both(json!({ "rows": [{ "user": 7, "boss": { "budget": 2 } }] }))
    );
    assert_eq!(
        filtered(
            &person("carl"),
            "get",
            json!({ "type": "staff" }),
            &text("Ann, 5000")
        ),
        None
    );
}

#[test]
fn with_no_selectors_hidden_names_are_swept_or_the_result_withheld() {
    let status = |result: &Value| filtered(&person("pia"), "status", json!({}), result);
    let nested = |inner: Value| both(json!({ "result": inner.to_string() }));
    let before = json!({ "a": ["x", "system", "sys_a", { "type": "system", "n": 1 }], "system": 1, "budget": 2, "note": "see system or SYS_b." });
    let after = json!({ "a": ["x"], "note": "see [hidden] or [hidden]." });

    assert_eq!(status(&both(before.clone())), Some(both(after.clone())));
    assert_eq!(status(&nested(before)), Some(nested(after)));
    assert_eq!(
        status(&text("all systems go")),
        Some(text("all systems go"))
    );

    for telling in [
        text("budget: 5"),
        text("in system: 1, 2"),
        both(json!({ "type": "system", "n": 1 })),
    ] {
        assert_eq!(status(&telling), None);
        assert_eq!(
            filtered(&person("pia"), "raw", json!({}), &telling),
            Some(telling)
        );
    }

    let policy = World::new().policy(PEOPLE);
    let resource =
        |text: &str| Json::of(&json!({ "contents": [{ "uri": "db://staff/1", "text": text }] }));

    assert_eq!(
        policy.filter_content(&person("carl"), "s", resource(r#"{"n":1.50,"salary":1}"#)),
        Ok(resource(r#"{"n":1.50}"#))
    );
}

#[test]
fn a_listing_tells_nothing_that_is_hidden() {
    let record = json!({ "type": "object", "properties": { "name": {}, "salary": {}, "user": {} }, "required": ["name", "salary", "user"] });
    let kind = json!({ "enum": ["staff", "projects", "system"], "default": "system", "description": "Not System." });
    let mut get = definition("get", json!({ "type": kind, "filter": record }));
    get["outputSchema"] = record;
    let policy = World::new().pinned(PEOPLE, json!([get])).unwrap();
    let listed = |caller: Caller| {
        policy
            .listed(&caller, &policy.tool(&caller, "s", "get").unwrap())
            .to_value()
    };
    let for_carl = listed(narrowed("carl", false, true));
    let filter = json!({ "type": "object", "properties": { "name": {} }, "required": ["name"] });
    let properties =
        json!({ "type": { "enum": ["staff"], "description": "Not [hidden]." }, "filter": filter });

    assert_eq!(for_carl["inputSchema"]["properties"], properties);
    assert_eq!(
        for_carl["outputSchema"]["required"],
        json!(["name", "user"])
    );

    let for_pia = listed(person("pia"));
    assert_eq!(for_pia["outputSchema"]["required"], json!(["name", "user"]));
    assert!(
        for_pia["outputSchema"]["properties"]
            .get("salary")
            .is_some()
    );
    assert_eq!(
        listed(person("dana"))["inputSchema"]["properties"]["type"]["enum"],
        json!(["staff", "projects"])
    );
}

#[test]
fn a_role_alone_limits_the_collections_of_a_result() {
    let policy = World::new().policy(&PEOPLE.replace(r#"hidden = ["system", "sys_*"]"#, ""));
    let list = |name: &str, result: &Value| {
        let caller = person(name);
        let tool = policy.tool(&caller, "s", "list").unwrap();
        policy
            .filter_result(&caller, &tool, Json::of(result))
            .ok()
            .map(|value| value.to_value())
    };
    let all = both(
        json!({ "types": [{ "name": "staff", "fields": [] }, { "name": "projects", "fields": [] }] }),
    );

    assert_eq!(
        list("carl", &all),
        Some(both(
            json!({ "types": [{ "name": "staff", "fields": [] }] })
        ))
    );
    assert_eq!(
        list("dana", &text("staff, projects")),
        Some(text("staff, projects"))
    );
}

#[test]
fn a_scope_limits_the_collections_of_a_result_unless_it_asks() {
    let all = both(json!({ "types": ["a", "b"] }));
    let listed = |scope: &str| {
        let row = "{ effect = 'read', arguments = {}, results = { 'types[]' = 'collection' } }";
        let policy = World::new().policy(&format!(
            "[servers.s]\ncommand = 'x'\n{scope}\ntools.list = {row}"
        ));
        let tool = policy.tool(&person("dana"), "s", "list").unwrap();
        policy
            .filter_result(&person("dana"), &tool, Json::of(&all))
            .unwrap()
            .to_value()
    };

    assert_eq!(
        listed("scope.collections = ['a']"),
        both(json!({ "types": ["a"] }))
    );
    assert_eq!(
        listed("scope = { collections = ['a'], outside = 'ask' }\nhidden = ['c']"),
        all
    );
}

#[test]
fn an_agents_grants_limit_the_collections_of_a_result() {
    let row = "{ effect = 'read', arguments = {}, results = { 'types[]' = 'collection' } }";
    let policy = World::new().policy(&format!("[servers.s]\ncommand = 'x'\ntools.list = {row}"));
    let listed = |collection, result: &Value| {
        let caller = agent(&[("s:read", collection)]);
        let tool = policy.tool(&caller, "s", "list").unwrap();
        policy
            .filter_result(&caller, &tool, Json::of(result))
            .unwrap()
            .to_value()
    };

    assert_eq!(
        listed(Some("a"), &both(json!({ "types": ["a", "b"] }))),
        both(json!({ "types": ["a"] }))
    );
    assert_eq!(listed(None, &text("a and b")), text("a and b"));
}
