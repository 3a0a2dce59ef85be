//! What to send, and what counts as the right answer.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::transport::{Client, excerpt};
use crate::fixtures;

/// Each text argument starts with this many hex digits that no other call shares.
const NONCE_BYTES: usize = 8;

#[derive(clap::Args)]
#[group(id = "workload-options")]
pub struct Options {
    /// Whether to send tools/call or tools/list.
    #[arg(long, value_enum, default_value_t = Kind::Call)]
    workload: Kind,
    /// Tool to call: echo, blob or write_note, with any prefix that a gateway adds.
    #[arg(long, default_value = "echo")]
    tool: String,
    /// Bytes of text to send (echo, write_note; at least 8) or to ask for (blob).
    #[arg(long, default_value_t = 64, value_name = "BYTES")]
    size: usize,
    /// Filler tools that every listing must hold, as given to `serve`.
    #[arg(long, default_value_t = 0, value_name = "N")]
    tools: usize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Call,
    List,
}

pub enum Workload {
    Call(ToolCall),
    List { descriptions: Vec<String> },
}

impl Workload {
    pub fn new(options: &Options) -> Result<Self> {
        Ok(match options.workload {
            Kind::Call => Self::Call(ToolCall::new(&options.tool, options.size)?),
            Kind::List => Self::List {
                descriptions: fixtures::tools(options.tools)
                    .iter()
                    .filter_map(|tool| tool["description"].as_str().map(str::to_owned))
                    .collect(),
            },
        })
    }

    /// Makes one call and verifies it. The time returned leaves the verifying out.
    pub async fn run_once(&self, client: &mut Client) -> Result<Duration> {
        match self {
            Self::Call(call) => call.run_once(client).await,
            Self::List { descriptions } => list_tools(client, descriptions).await,
        }
    }
}

enum Tool {
    Echo,
    Blob,
    WriteNote,
}

pub struct ToolCall {
    tool: Tool,
    name: String,
    /// The whole of a blob, or what follows the nonce in a text argument.
    text: String,
    /// The request's parameters: whole for a blob, otherwise split where the nonce goes.
    params: (String, String),
    next_nonce: Cell<u32>,
}

impl ToolCall {
    fn new(name: &str, size: usize) -> Result<Self> {
        ensure!(size <= fixtures::MAX_TEXT_BYTES, "--size is too large");
        let tool = match name.replace('-', "_") {
            name if name.ends_with("echo") => Tool::Echo,
            name if name.ends_with("blob") => Tool::Blob,
            name if name.ends_with("write_note") => Tool::WriteNote,
            _ => bail!("--tool must end in echo, blob or write_note"),
        };
        let open = format!(r#""name":{},"arguments":{{"#, json!(name));
        let (text, params) = if let Tool::Blob = tool {
            let params = format!(r#"{open}"bytes":{size}}}"#);
            (fixtures::sample_text(size), (params, String::new()))
        } else {
            let text = fixtures::sample_text(size.saturating_sub(NONCE_BYTES));
            let after_opening_quote = format!("{}}}", &json!(text).to_string()[1..]);
            (text, (format!(r#"{open}"text":""#), after_opening_quote))
        };
        Ok(Self { tool, name: name.to_owned(), text, params, next_nonce: Cell::new(0) })
    }

    async fn run_once(&self, client: &mut Client) -> Result<Duration> {
        let nonce = match self.tool {
            Tool::Blob => String::new(),
            Tool::Echo | Tool::WriteNote => format!("{:0NONCE_BYTES$x}", self.next_nonce.get()),
        };
        self.next_nonce.update(|nonce| nonce.wrapping_add(1));
        let params = [&*self.params.0, &nonce, &self.params.1].concat();
        let reply = client.request("tools/call", Some(&self.name), &params).await?;
        self.verify(&reply.result()?, &nonce)?;
        Ok(reply.latency)
    }

    fn verify(&self, result: &CallResult, nonce: &str) -> Result<()> {
        let [Content { text }] = &result.content[..] else {
            bail!("expected one content block, got {}", result.content.len());
        };
        ensure!(!result.is_error, "tool error: {}", excerpt(text.as_bytes()));
        let matches = match self.tool {
            Tool::Echo | Tool::Blob => text.strip_prefix(nonce) == Some(&self.text),
            Tool::WriteNote => *text == fixtures::note_receipt(&[nonce, &self.text].concat()),
        };
        ensure!(matches, "wrong payload: {}", excerpt(text.as_bytes()));
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CallResult<'a> {
    #[serde(borrow)]
    content: Vec<Content<'a>>,
    #[serde(default)]
    is_error: bool,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolPage<'a> {
    #[serde(borrow)]
    tools: Vec<ListedTool<'a>>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedTool<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow, default)]
    description: Cow<'a, str>,
    input_schema: InputSchema,
}

#[derive(Deserialize)]
struct InputSchema {
    properties: Option<IgnoredAny>,
}

/// Lists the tools once, expecting no tool in particular.
pub async fn first_listing(client: &mut Client) -> Result<Duration> {
    list_tools(client, &[]).await
}

/// Reads every page. Tools are matched by description, because gateways rename them.
async fn list_tools(client: &mut Client, descriptions: &[String]) -> Result<Duration> {
    let mut missing: HashSet<&str> = descriptions.iter().map(String::as_str).collect();
    let mut params = String::new();
    let mut latency = Duration::ZERO;
    loop {
        let reply = client.request("tools/list", None, &params).await?;
        latency += reply.latency;
        let page: ToolPage = reply.result()?;
        for tool in &page.tools {
            let expected = missing.remove(&*tool.description);
            let has_schema = tool.input_schema.properties.is_some();
            ensure!(has_schema || !expected, "{} lost its schema", tool.name);
        }
        match page.next_cursor {
            Some(cursor) => params = format!(r#""cursor":{}"#, json!(cursor)),
            None => break,
        }
    }
    ensure!(missing.is_empty(), "{} tools are missing", missing.len());
    Ok(latency)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_right_payload_passes() {
        let call = ToolCall::new("mock_echo", 11).unwrap();
        let passes = |text: &str, is_error| {
            let content = vec![Content { text: text.into() }];
            call.verify(&CallResult { content, is_error }, "00000001").is_ok()
        };
        assert!(passes("00000001The", false));
        assert!(!passes("00000001The", true));
        assert!(!passes("00000002The", false));
        assert!(!passes("00000001Th", false));
    }
}
