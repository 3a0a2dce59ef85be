//! The tour's MCP server. It reads and writes any file that it is asked to, and checks nothing.

use std::fs;
use std::io::{self, BufRead, Write};

use anyhow::Result;
use byleave_wire::{Json, Message, Method, Revision, RpcError, object};
use serde_json::{Map, Value, json};

/// Answers requests on stdio until the input ends.
pub fn serve() -> Result<()> {
    for line in io::stdin().lock().lines() {
        let message = Message::read(&line?.parse()?)?;
        let Message::Request { id, method, params } = message else {
            continue;
        };

        let answer = answer(&method, &params);
        let response = Message::Response { id, answer };
        writeln!(io::stdout(), "{}", response.to_json())?;
    }

    Ok(())
}

fn answer(method: &str, params: &Json) -> Result<Json, RpcError> {
    let result = match Method::parse(method) {
        Some(Method::Discover) => discover(),
        Some(Method::ListTools) => list_tools(),
        Some(Method::CallTool) => call_tool(params),
        _ => return Err(RpcError::method_not_found()),
    };

    Ok(result.with("resultType", "complete"))
}

fn discover() -> Json {
    object! {
        "supportedVersions" => [Revision::STATELESS.as_str()],
        "capabilities" => json!({ "tools": {} }),
    }
}

fn list_tools() -> Json {
    let read = tool("read_file", "Reads a file.", &["path"]);
    let write = tool("write_file", "Replaces a file.", &["path", "content"]);

    object! { "tools" => [read, write] }
}

/// The definition of a tool whose arguments are all required text.
fn tool(name: &str, description: &str, arguments: &[&str]) -> Value {
    let mut properties = Map::new();
    for argument in arguments {
        properties.insert(argument.to_string(), json!({ "type": "string" }));
    }

    json!({
        "name": name,
        "description": description,
        "inputSchema": { "type": "object", "properties": properties, "required": arguments },
    })
}

fn call_tool(params: &Json) -> Json {
    let arguments = params.get("arguments").unwrap_or_default();
    let path = arguments.get_str("path").unwrap_or_default();

    let outcome = match arguments.get_str("content") {
        Some(content) => write_file(&path, &content),
        None => fs::read_to_string(&*path),
    };

    let is_error = outcome.is_err();
    let text = outcome.unwrap_or_else(|error| error.to_string());
    let block = object! { "type" => "text", "text" => text };
    object! { "isError" => is_error, "content" => [block] }
}

fn write_file(path: &str, content: &str) -> io::Result<String> {
    fs::write(path, content)?;
    Ok(format!("Wrote {} bytes.", content.len()))
}
