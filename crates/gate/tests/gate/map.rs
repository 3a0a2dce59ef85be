//! The map of every test, and calls of its tools.

use std::time::Duration;

use byleave_gate::Call;
use byleave_policy::{Pins, Verdict};
use byleave_wire::{Catalog, Json, object};

/// The map's `expires`.
pub const EXPIRES: Duration = Duration::from_secs(600);

/// The map's `wait`.
pub const WAIT: Duration = Duration::from_secs(45);

/// The parts of the map that tests vary.
#[derive(Clone, Copy, Debug)]
pub struct TestMap {
    /// The mode of the tool `order`.
    pub order: Verdict,
    /// The argument `account` that the map forces on the tool `pay`.
    pub account: &'static str,
    /// Further tables.
    pub extra: &'static str,
}

impl TestMap {
    pub const USUAL: Self = Self {
        order: Verdict::Allow,
        account: "main",
        extra: "",
    };

    pub fn with(extra: &'static str) -> Self {
        Self {
            extra,
            ..Self::USUAL
        }
    }

    pub fn text(self) -> String {
        format!(
            r#"
approver = ["dana", "sam"]

[approval]
wait = "{wait}s"
expires = "{expires}s"

[servers.shop]
command = "shop-server"

[servers.shop.tools]
look = {{ effect = "read" }}
quote = {{ effect = "read", rate = "2/min" }}
order = {{ effect = "write", mode = "{order}" }}
label = {{ effect = "write", mode = "allow", idempotent = true }}
pay = {{ effect = "pay", force = {{ account = "{account}" }} }}
free = {{ effect = "write" }}

[servers.shop.tools.reserve]
effect = "write"
undo = {{ tool = "free", arguments = {{ item = "${{args.item}}" }} }}

[servers.files]
command = "files-server"
scope.paths = ["~/work"]
relative_to = "~/work"

[servers.files.tools]
write_file = {{ effect = "write", arguments = {{ path = "path" }} }}

{extra}
"#,
            wait = WAIT.as_secs(),
            expires = EXPIRES.as_secs(),
            order = self.order.as_str(),
            account = self.account,
            extra = self.extra,
        )
    }
}

/// The definitions of the map's tools.
pub fn pins() -> Pins {
    let mut shop = Catalog::default();
    for tool in ["look", "quote", "order", "label", "pay", "reserve", "free"] {
        shop.tools.push(definition(tool, &["item", "account"]));
    }

    let files = Catalog {
        tools: vec![definition("write_file", &["path"])],
        ..Catalog::default()
    };

    Pins::from([("shop".to_owned(), shop), ("files".to_owned(), files)])
}

/// A call of one of the shop's tools.
pub fn shop(tool: &str, item: &str) -> Call {
    Call::tool("shop", tool, object! { "item" => item })
}

/// A write that asks, because no rule covers it. The path starts from the work folder.
pub fn write_file(path: &str) -> Call {
    Call::tool("files", "write_file", object! { "path" => path })
}

fn definition(name: &str, arguments: &[&str]) -> Json {
    let mut properties = object! {};
    for argument in arguments {
        properties = properties.with(argument, &object! { "type" => "string" });
    }

    let schema = object! { "type" => "object", "properties" => properties };
    object! { "name" => name, "inputSchema" => schema }
}
