//! The two tools that byleave itself offers. Neither approves anything.

use byleave_gate::PLAN_TOOL;
use byleave_policy::Narrowing;
use byleave_wire::{Json, object};

pub const RESUME_TOOL: &str = "byleave_resume";

pub fn is_own(name: &str) -> bool {
    name == RESUME_TOOL || name == PLAN_TOOL
}

/// A connection that only reads has nothing to plan.
pub fn offers_plans(narrowing: Narrowing) -> bool {
    !narrowing.readonly
}

pub fn definitions(narrowing: Narrowing) -> Vec<Json> {
    let mut definitions = vec![resume_definition()];

    if offers_plans(narrowing) {
        definitions.push(plan_definition());
    }

    definitions
}

fn resume_definition() -> Json {
    let description = "Continues a call or plan that was waiting for a person's approval. Give the \
        id from the reply that said so. It waits a while for the answer, and once the request is \
        approved runs it exactly once.";

    object! {
        "name" => RESUME_TOOL,
        "description" => description,
        "inputSchema" => object! {
            "type" => "object",
            "properties" => object! { "id" => string_schema("The request's id.") },
            "required" => ["id"],
            "additionalProperties" => false,
        },
    }
}

fn plan_definition() -> Json {
    let description = "Submits several tool calls for one approval, and runs none of them. Use it \
        when you are about to make several changes that would each need approval. After approval, \
        byleave_resume runs them in order, and takes the earlier ones back where it can if one \
        fails.";

    let call_schema = object! {
        "type" => "object",
        "properties" => object! {
            "name" => string_schema("A tool's name, as this server lists it."),
            "arguments" => object! { "type" => "object" },
        },
        "required" => ["name"],
    };

    object! {
        "name" => PLAN_TOOL,
        "description" => description,
        "inputSchema" => object! {
            "type" => "object",
            "properties" => object! {
                "reason" => string_schema("What the plan is for. The approver reads this."),
                "calls" => object! { "type" => "array", "minItems" => 1, "items" => call_schema },
            },
            "required" => ["reason", "calls"],
            "additionalProperties" => false,
        },
    }
}

fn string_schema(description: &str) -> Json {
    object! { "type" => "string", "description" => description }
}
