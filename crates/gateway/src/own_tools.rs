//! The gateway's own two tools. Neither approves anything.

use byleave_wire::Json;
use serde_json::json;

pub const RESUME: &str = "byleave_resume";
pub const PLAN: &str = "byleave_plan";

pub fn is_own(name: &str) -> bool {
    name == RESUME || name == PLAN
}

pub fn definitions(readonly: bool) -> impl Iterator<Item = Json> {
    let resume = json!({
        "name": RESUME,
        "description": "Continues a call or plan that was waiting for a person's approval. Give the id from the reply \
            that said so. It waits a while for the answer, and once the request is approved runs it exactly once.",
        "inputSchema": {
            "type": "object",
            "properties": { "id": { "type": "string", "description": "The request's id." } },
            "required": ["id"],
            "additionalProperties": false,
        },
    });
    let plan = json!({
        "name": PLAN,
        "description": "Submits several tool calls for one approval, and runs none of them. Use it when you are about \
            to make several changes that would each need approval. After approval, byleave_resume runs them in \
            order, and takes the earlier ones back where it can if one fails.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "reason": { "type": "string", "description": "What the plan is for. The approver reads this." },
                "calls": {
                    "type": "array",
                    "minItems": 1,
                    "items": {
                        "type": "object",
                        "properties": {
                            "name": { "type": "string", "description": "A tool's name, as this server lists it." },
                            "arguments": { "type": "object" },
                        },
                        "required": ["name"],
                    },
                },
            },
            "required": ["reason", "calls"],
            "additionalProperties": false,
        },
    });
    [resume, plan]
        .into_iter()
        .take(if readonly { 1 } else { 2 })
        .map(|definition| Json::of(&definition))
}
