//! Reading the capabilities that a client or server has declared.

use byleave_wire::Json;
use byleave_wire::mcp::TASKS_EXTENSION;

/// Whether the capability at this path of keys is declared, as an object or as `true`.
pub fn has_capability(capabilities: &Json, path: &[&str]) -> bool {
    let mut value = capabilities.clone();

    for key in path {
        match value.get(key) {
            Some(inner) => value = inner,
            None => return false,
        }
    }

    value.is_object() || value.as_bool() == Some(true)
}

/// The path of the tasks extension among the capabilities.
pub const TASKS: [&str; 2] = ["extensions", TASKS_EXTENSION];
