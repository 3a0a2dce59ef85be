//! The tour's server. It reads and writes any file that it is asked to, and checks nothing.

use std::io::{self, BufRead, Write};

use anyhow::Result;
use byleave_wire::rpc::Answer;
use byleave_wire::{Json, Message, Method, Revision, RpcError, object};
use serde_json::json;

pub fn serve() -> Result<()> {
    for line in io::stdin().lock().lines() {
        if let Message::Request { id, method, params } = Message::read(&line?.parse()?)? {
            writeln!(
                io::stdout(),
                "{}",
                Message::Response {
                    id,
                    answer: answer(&method, &params)
                }
                .to_json()
            )?;
        }
    }
    Ok(())
}

fn answer(method: &str, params: &Json) -> Answer {
    let tool = |name: &str, description: &str, required: &[&str]| {
        let properties: serde_json::Map<_, _> = required
            .iter()
            .map(|key| (key.to_string(), json!({ "type": "string" })))
            .collect();
        json!({ "name": name, "description": description, "inputSchema": { "type": "object", "properties": properties, "required": required } })
    };
    let result = match Method::parse(method) {
        Some(Method::Discover) => {
            object! { "supportedVersions" => [Revision::STATELESS.as_str()], "capabilities" => json!({ "tools": {} }) }
        }
        Some(Method::ListTools) => {
            object! { "tools" => [tool("read_file", "Reads a file.", &["path"]), tool("write_file", "Replaces a file.", &["path", "content"])] }
        }
        Some(Method::CallTool) => {
            let arguments = params.get("arguments").unwrap_or_default();
            let path = arguments.get_str("path").unwrap_or_default();
            let done = match arguments.get_str("content") {
                Some(content) => std::fs::write(&*path, &*content)
                    .map(|()| format!("Wrote {} bytes.", content.len())),
                None => std::fs::read_to_string(&*path),
            };
            let is_error = done.is_err();
            let text = done.unwrap_or_else(|error| error.to_string());
            object! { "isError" => is_error, "content" => [object! { "type" => "text", "text" => text }] }
        }
        _ => return Err(RpcError::method_not_found()),
    };
    Ok(result.with("resultType", "complete"))
}
