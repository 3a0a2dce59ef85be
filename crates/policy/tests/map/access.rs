//! Roles, grants and narrowing.

use byleave_policy::{Grants, Narrowing};

use super::*;

pub const PEOPLE: &str = r#"
roles.clerk = { tools = ["get", "s__list"], collections = ["staff"], hide = ["salary"] }
roles.planner = { tools = ["mcp__s"], collections = ["projects"], hide = ["projects.budget"], groups = ["plans"] }
roles.boss = { tools = ["*"] }
people.carl = { roles = ["clerk"], id = 7 }
people.pia = { roles = ["clerk", "planner"] }
people.dana = { roles = ["boss", "clerk"], id = "u1" }

[servers.s]
command = "x"
scope.collections = ["*"]
hidden = ["system", "sys_*"]
resources = ["db://{collection}/*", "help:*"]
prompts = ["sum*"]

[servers.s.tools]
get = { effect = "read", arguments = { type = "collection", "filter.user" = "owner" }, results = { "rows[]" = "record", "rows[].user" = "owner" }, effect_when.write = "has(args.save)" }
list = { effect = "read", arguments = {}, results = { "types[].name" = "collection", "types[].fields" = "property" } }
put = { effect = "write", capability = "notes", arguments = { type = "collection" }, effect_when.delete = "has(args.replace)" }
status = { effect = "read", arguments = {} }
raw = { effect = "read", arguments = {}, results = {} }
"#;

pub fn agent(capabilities: &[(&str, Option<&str>)]) -> Caller {
    let capabilities = capabilities
        .iter()
        .map(|(name, only)| (name.to_string(), only.map(|one| [one.into()].into())));
    let grants = Grants {
        servers: ["s".into()].into(),
        collections: None,
        capabilities: capabilities.collect(),
    };
    Caller {
        agent: Some("bot".into()),
        grants: Some(grants),
        ..person("dana")
    }
}

pub fn narrowed(name: &str, readonly: bool, owndata: bool) -> Caller {
    Caller {
        narrowing: Narrowing {
            readonly,
            owndata,
            is_remote: false,
        },
        ..person(name)
    }
}

#[test]
fn a_person_gets_the_union_of_whole_roles() {
    let policy = World::new().policy(PEOPLE);

    expect_as(
        &policy,
        &person("pia"),
        r#"
        allow get {"type": "staff"}
        allow get {"type": "projects", "sort": "salary"}
        ask   put {"type": "projects"}
        deny  put {"type": "staff"} # not available
        deny  get {"type": "staff", "filter": {"Salary": {"gt": 5}}} # property
        deny  get {"type": "staff", "sort": "name,-salary"}
        allow get {"type": "staff", "search": "asked about salary day"}
        deny  put {"type": "projects", "values": [{"budget": 1}]}"#,
    );
    expect_as(&policy, &person("carl"), "hidden put {}\nallow list {}");
    expect_as(&policy, &person("nobody"), "hidden list {}");
    expect_as(
        &policy,
        &Caller {
            groups: vec!["plans".into()],
            ..person("nobody")
        },
        "allow list {}",
    );
    assert!(
        policy.sees_server(&person("carl"), "s") && !policy.sees_server(&person("nobody"), "s")
    );
    expect(
        &policy,
        r#"
        allow get {"type": "staff", "sort": "salary"}
        allow get {"type": "system-notes"}
        deny  get {"type": "system"} # not available
        deny  get {"type": "Sys_users"}
        deny  get {"type": " SYSTEM"}
        deny  get {"type": "db.system"}
        deny  get {"type": "staff/../x"}"#,
    );
}

#[test]
fn a_lower_level_adds_no_role() {
    let project = "roles.all.tools = ['*']\npeople.carl = { roles = ['all'] }\npeople.pia = { roles = ['all'], id = 7 }";
    let policy = World::new().levels(&[(Level::User, PEOPLE), (Level::Project, project)]);

    expect_as(&policy, &person("carl"), "hidden put {}\nallow list {}");
    expect_as(
        &policy,
        &narrowed("pia", false, true),
        r#"invalid get {"type": "staff"} # no `id`"#,
    );
}

#[test]
fn a_call_needs_the_grant_of_each_effect_and_collection() {
    let policy = World::new().policy(PEOPLE);

    expect_as(
        &policy,
        &agent(&[("s:read", Some("staff")), ("s:write", None)]),
        r#"
        allow get {"type": "staff"}
        deny  get {"type": "projects"} # byleave grant bot s:read --collection
        deny  get {"type": "a;b"} # --collection NAME
        ask   get {} # any collection
        ask   get {"type": "staff", "save": 1}
        deny  put {"type": "staff"} # `byleave grant bot s:notes --collection staff`"#,
    );

    let noter = agent(&[("s:notes", Some("projects"))]);
    expect_as(
        &policy,
        &noter,
        r#"
        ask  put {"type": "projects"}
        deny put {"type": "staff"}
        deny put {"type": "projects", "replace": 1} # s:delete
        deny list {} # s:read"#,
    );

    let missing = |arguments| match trial(&policy, &noter, "get", arguments) {
        Trial::Judged(decision) => decision.missing_grants,
        _ => panic!("not judged"),
    };
    assert_eq!(
        missing(json!({ "type": "staff", "save": 1 })),
        ["s:read", "s:write"]
    );
    assert!(missing(json!({ "type": "system" })).is_empty());

    let needs = json!(policy.capabilities(&person("carl"), "s"));
    assert_eq!(
        needs,
        json!({ "s:read": ["get", "list"], "s:write": ["get"] })
    );

    let unpaired = Caller {
        grants: Some(Grants::default()),
        ..person("dana")
    };
    assert!(policy.tools(&unpaired, "s").is_empty() && !policy.sees_server(&unpaired, "s"));
    assert_eq!(
        Vec::from_iter(policy.map().servers["s"].capabilities()),
        ["s:delete", "s:notes", "s:read", "s:write"]
    );
}

#[test]
fn what_cannot_be_told_asks_without_a_grant_and_is_refused_when_readonly() {
    let policy = World::new().ruled("");

    expect_as(
        &policy,
        &agent(&[("s:read", None)]),
        r#"
        ask  query {"sql": "SELECT mystery()"}
        deny query {"sql": "UPDATE t SET a = mystery()"} # `byleave grant bot s:write`"#,
    );
    expect_as(
        &policy,
        &narrowed("dana", true, false),
        r#"deny query {"sql": "SELECT mystery()"} # readonly"#,
    );
}

#[test]
fn a_connection_narrows_itself() {
    let policy = World::new().policy(PEOPLE);

    expect_as(
        &policy,
        &narrowed("dana", true, false),
        r#"
        hidden put {}
        allow  get {"type": "staff"}
        deny   get {"type": "staff", "save": 1} # readonly"#,
    );

    let own = narrowed("carl", false, true);
    let [get] = &policy.tools(&own, "s")[..] else {
        panic!("only `get` has an owner")
    };
    let sent = |caller: &Caller, arguments: Value| {
        policy
            .prepare(caller, get, Json::of(&arguments))
            .unwrap()
            .arguments()
            .to_value()
    };

    assert_eq!(sent(&own, json!({})), json!({ "filter": { "user": 7 } }));
    assert_eq!(
        sent(&own, json!({ "filter": { "user": 8, "day": 1 } })),
        json!({ "filter": { "user": 7, "day": 1 } })
    );
    assert_eq!(
        sent(&person("carl"), json!({ "filter": { "user": 8 } })),
        json!({ "filter": { "user": 8 } })
    );
    expect_as(
        &policy,
        &own,
        r#"deny get {"type": "staff", "filter": {"USER": 8}}"#,
    );
    assert_eq!(
        Narrowing::parse(Some("readonly"), Some("default")),
        Ok(Narrowing {
            readonly: true,
            owndata: false,
            is_remote: false
        })
    );
    assert!(Narrowing::parse(None, Some("readonly")).is_err());
}

#[test]
fn own_data_needs_an_item_to_hold_the_owner() {
    let map = PEOPLE.replace("filter.user", "filters[].user");

    expect_as(
        &World::new().policy(&map),
        &narrowed("carl", false, true),
        r#"
        allow   get {"type": "staff", "filters": [{}]}
        invalid get {"type": "staff", "filters": []} # at least one item
        invalid get {"type": "staff"} # at least one item"#,
    );
}

#[test]
fn resources_and_prompts_face_the_same_limits() {
    let policy = World::new().policy(PEOPLE);
    let reads = |caller: &Caller, uri| policy.exposes_resource(caller, "s", uri, &Disk::default());
    let dana = person("dana");
    let carl = person("carl");

    assert!(
        reads(&carl, "db://staff/1") && reads(&carl, "help:start") && reads(&dana, "db://other/1")
    );

    for uri in [
        "db://other/1",
        "db://staff/../other/1",
        "db://staff/%2e%2e/other",
        "help:projects/1",
        "other:1",
    ] {
        assert!(!reads(&carl, uri), "{uri}");
    }

    assert!(!reads(&dana, "db://%73ystem/1") && !reads(&dana, "help:system"));
    assert!(!reads(
        &agent(&[("s:read", Some("staff")), ("s:notes", None)]),
        "db://other/1"
    ));
    assert!(
        !reads(&agent(&[("s:notes", None)]), "help:start")
            && !reads(&narrowed("dana", false, true), "help:start")
    );
    assert!(
        policy.exposes_template(&carl, "s", "db://{type}/{id}")
            && !policy.exposes_template(&carl, "s", "db://projects/{id}")
    );
    assert!(!policy.exposes_template(&carl, "s", "other:{id}"));

    let nested = World::new().policy(&PEOPLE.replace(r#""sys_*""#, r#""a/b""#));
    assert!(!nested.exposes_resource(&dana, "s", "help:a/b", &Disk::default()));
    assert!(
        policy.exposes_prompt(&carl, "s", "summary") && !policy.exposes_prompt(&carl, "s", "other")
    );
}

#[test]
fn file_resources_face_the_scope_and_the_read_rules() {
    let world = World::new();
    let map = "[servers.s]\ncommand = 'x'\nscope.paths = ['~/project']\nresources = ['*']\n[permissions]\n";
    let reads = |rules: &str, path: &str| {
        let uri = format!("file://{}/{path}", world.dirs.home.display());
        world.policy(&format!("{map}{rules}")).exposes_resource(
            &person("dana"),
            "s",
            &uri,
            &Disk::default(),
        )
    };
    world.files(&["other"]);
    std::os::unix::fs::symlink("../other", world.dirs.cwd.join("link%20")).unwrap();

    assert!(!reads("", "project/link%20"));
    assert!(reads(
        "deny = ['Edit(*)', 'Bash', 'mcp__other__*']",
        "project/a%20b"
    ));
    assert!(
        !reads("", "other")
            && !reads("ask = ['Read(.env)']", "project/%2Eenv")
            && !reads("deny = ['mcp__s']", "project/a")
    );
}

#[test]
fn sql_cannot_compute_with_a_hidden_property() {
    let head = "roles.clerk = { tools = ['*'], hide = ['salary'] }\npeople.dana.roles = ['clerk']";

    expect(
        &World::new().policy(&format!("{head}\n{SERVER}")),
        r#"
        deny  query {"sql": "SELECT salary-0 AS x FROM staff"} # property
        deny  query {"sql": "SELECT name FROM staff ORDER BY -salary"} # property
        allow query {"sql": "SELECT salary_day FROM staff"}"#,
    );
}
