//! The server's tools. They check no permissions, and keep their payments in one file.

use std::fs::{self, File};
use std::io::{self, Write};

use anyhow::{Result, bail};
use serde_json::{Value, json};

const PAYMENTS: &str = "payments.jsonl";

/// The tools' definitions, as `tools/list` has them.
pub fn tools() -> Vec<Value> {
    let text = json!({ "type": "string" });
    let cents = json!({ "type": "integer", "minimum": 1 });

    vec![
        json!({ "name": "statement", "description": "Lists an account's payments", "inputSchema": {
            "type": "object", "properties": { "account": text }, "required": ["account"],
        }}),
        json!({ "name": "pay", "description": "Pays someone from an account", "inputSchema": {
            "type": "object", "properties": { "account": text, "to": text, "cents": cents },
            "required": ["account", "to", "cents"],
        }}),
        json!({ "name": "erase", "description": "Forgets every payment", "inputSchema": {
            "type": "object",
        }}),
    ]
}

/// Runs a tool. The gate has already validated the arguments against the tool's schema.
pub async fn run(tool: String, arguments: Value) -> Result<Value> {
    let mut options = File::options();
    let mut file = options
        .read(true)
        .append(true)
        .create(true)
        .open(PAYMENTS)?;

    let data = match tool.as_str() {
        "statement" => statement(&io::read_to_string(file)?, &arguments["account"])?,
        "pay" => {
            file.write_all(format!("{arguments}\n").as_bytes())?;
            json!({ "paid": arguments })
        }
        "erase" => {
            fs::remove_file(PAYMENTS)?;
            json!({ "payments": [] })
        }
        _ => bail!("there is no tool {tool}"),
    };

    let content = json!([{ "type": "text", "text": data.to_string() }]);
    Ok(json!({ "content": content, "structuredContent": data }))
}

fn statement(lines: &str, account: &Value) -> Result<Value> {
    let mut payments = Vec::new();

    for line in lines.lines() {
        let payment: Value = serde_json::from_str(line)?;
        if payment["account"] == *account {
            payments.push(payment);
        }
    }

    Ok(json!({ "payments": payments }))
}
