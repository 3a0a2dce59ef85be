//! Finds the parts of a JSON Schema that describe one place in the arguments.

use byleave_wire::Json;
use percent_encoding::percent_decode_str;

use crate::selector::Step;

/// How many alternatives and references are followed for one place, so that a recursive schema
/// comes to an end.
const MAX_BRANCHES: usize = 512;

/// The keywords whose subschemas describe the same value as the schema that holds them.
const BRANCH_KEYWORDS: [&str; 5] = ["allOf", "anyOf", "oneOf", "then", "else"];

/// Every subschema that may apply at a place. Empty if the schema does not declare the place.
pub(super) fn at(root: &Json, steps: &[Step]) -> Vec<Json> {
    let mut schemas = with_branches(root, vec![root.clone()]);

    for step in steps {
        let mut children = Vec::new();

        for schema in &schemas {
            match step {
                // The parts of a string have no schema but the string's.
                Step::Split(_) => return schemas,
                Step::Each => children.extend(listed_under(schema, &["items", "prefixItems"])),
                Step::Key(key) => {
                    if let Some(child) = property(schema, key) {
                        children.push(child);
                    }
                }
            }
        }

        schemas = with_branches(root, children);
    }

    schemas
}

/// Whether the schemas allow one of these types. Schemas that name no type allow all.
pub(super) fn may_have_type(schemas: &[Json], wanted: &[&str]) -> bool {
    let mut types = Vec::new();

    for declared in schemas.iter().filter_map(|schema| schema.get("type")) {
        if declared.as_str().is_some() {
            types.push(declared);
        } else {
            types.extend(declared.items());
        }
    }

    let mut names = types.iter().filter_map(Json::as_str);
    types.is_empty() || names.any(|name| wanted.contains(&name.as_ref()))
}

fn property(schema: &Json, name: &str) -> Option<Json> {
    schema.get("properties")?.get(name)
}

/// The schemas, and all that their alternatives and references lead to.
fn with_branches(root: &Json, mut schemas: Vec<Json>) -> Vec<Json> {
    for position in 0..MAX_BRANCHES {
        let Some(schema) = schemas.get(position).cloned() else {
            break;
        };

        schemas.extend(listed_under(&schema, &BRANCH_KEYWORDS));

        if let Some(reference) = schema.get_str("$ref")
            && let Some(target) = resolve_reference(root, &reference)
            && !schemas.iter().any(|seen| seen.bytes() == target.bytes())
        {
            schemas.push(target);
        }
    }

    schemas
}

/// The subschemas under these keywords, each of which holds one schema or a list of them.
fn listed_under(schema: &Json, keywords: &[&str]) -> Vec<Json> {
    let mut subschemas = Vec::new();

    for value in keywords.iter().filter_map(|keyword| schema.get(keyword)) {
        if value.is_object() {
            subschemas.push(value);
        } else {
            subschemas.extend(value.items());
        }
    }

    subschemas
}

/// The target of a reference that is a JSON Pointer into the same document, such as `#/$defs/a`.
fn resolve_reference(root: &Json, reference: &str) -> Option<Json> {
    let fragment = reference.strip_prefix('#')?;
    let pointer = percent_decode_str(fragment).decode_utf8().ok()?;

    let mut target = root.clone();

    if pointer.is_empty() {
        return Some(target);
    }

    for token in pointer.strip_prefix('/')?.split('/') {
        let key = token.replace("~1", "/").replace("~0", "~");

        target = match target.get(&key) {
            Some(member) => member,
            None => target.items().nth(token.parse().ok()?)?,
        };
    }

    Some(target)
}
