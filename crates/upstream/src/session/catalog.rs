//! A server's definitions, from every page, kept until they may have changed.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use byleave_wire::rpc::METHOD_NOT_FOUND;
use byleave_wire::{Catalog, Json, Kind, MAX_MESSAGE_BYTES, Method, object};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::Session;
use crate::error::Fault;
use byleave_wire::mirrored::mirrored_parameters;

/// A server can change without saying so.
const LONGEST_KEPT: Duration = Duration::from_secs(30);
/// For every page of every list.
const PATIENCE: Duration = Duration::from_secs(60);
const MOST_PAGES: usize = 10_000;

#[derive(Default)]
pub struct Cache {
    fetched: Mutex<Option<Fetched>>,
    /// Held while fetching, so that many callers cause one fetch.
    fetching: tokio::sync::Mutex<()>,
}

struct Fetched {
    catalog: Arc<Catalog>,
    generation: u64,
    at: Instant,
}

impl Session {
    /// The catalog, unless it must be fetched first.
    pub fn fresh_catalog(&self) -> Option<Arc<Catalog>> {
        let fetched = self.catalog.fetched.lock();
        let is_fresh = |last: &&Fetched| {
            last.generation == self.peer.generation() && last.at.elapsed() < LONGEST_KEPT
        };
        fetched
            .as_ref()
            .filter(is_fresh)
            .map(|last| Arc::clone(&last.catalog))
    }

    pub async fn catalog(&self) -> Result<Arc<Catalog>, Fault> {
        timeout(PATIENCE, self.refresh_catalog()).await?
    }

    async fn refresh_catalog(&self) -> Result<Arc<Catalog>, Fault> {
        let _turn = self.catalog.fetching.lock().await;
        if let Some(catalog) = self.fresh_catalog() {
            return Ok(catalog);
        }
        let generation = self.peer.generation();
        let catalog = self.fetch_catalog().await.inspect_err(|fault| {
            // Another server may have taken its place. With no session to lose, asking it afresh costs nothing.
            if self.peer.is_stateless() && self.peer.conversation().is_some() {
                self.peer.retire(&fault.to_string());
            }
        })?;
        let mut fetched = self.catalog.fetched.lock();
        let unchanged = fetched
            .take()
            .map(|last| last.catalog)
            .filter(|last| **last == catalog);
        let catalog = unchanged.unwrap_or_else(|| catalog.into());
        *fetched = Some(Fetched {
            catalog: Arc::clone(&catalog),
            generation,
            at: Instant::now(),
        });
        Ok(catalog)
    }

    async fn fetch_catalog(&self) -> Result<Catalog, Fault> {
        let greeting = &self.greeting;
        let optional = |capability, method, key| async move {
            if greeting.capabilities.has(capability) {
                self.list(method, key).await
            } else {
                Ok(Vec::new())
            }
        };
        let (tools, prompts, resource_templates) = tokio::join!(
            self.list(Method::ListTools, "tools"),
            optional("prompts", Method::ListPrompts, "prompts"),
            optional(
                "resources",
                Method::ListResourceTemplates,
                "resourceTemplates"
            ),
        );
        // A list that the server cannot give offers nothing, and takes nothing from the tools.
        let or_nothing = |list| match list {
            Err(Fault::Refused(_) | Fault::Malformed(_)) => Ok(Vec::new()),
            list => list,
        };
        let mut tools = if greeting.capabilities.has("tools") {
            tools?
        } else {
            or_nothing(tools)?
        };
        if self.peer.is_stateless() && self.peer.conversation().is_some() {
            tools.retain(|tool| self.can_mirror(tool));
        }
        Ok(Catalog {
            info: greeting.info.clone(),
            capabilities: greeting.capabilities.clone(),
            instructions: greeting.instructions.clone(),
            tools,
            prompts: or_nothing(prompts)?,
            resource_templates: or_nothing(resource_templates)?,
        })
    }

    async fn list(&self, method: Method, key: &str) -> Result<Vec<Json>, Fault> {
        let malformed = |problem| Fault::Malformed(format!("{} {problem}", method.as_str()));
        let (mut items, mut bytes, mut cursors, mut cursor) =
            (Vec::new(), 0, HashSet::new(), None::<Json>);
        loop {
            let page = match self
                .send_own(method, object! { "cursor" => cursor })?
                .answer()
                .await?
            {
                Ok(page) => page,
                Err(error) if error.code == METHOD_NOT_FOUND && cursor.is_none() => {
                    return Ok(items);
                }
                Err(error) => return Err(self.refused(method.as_str(), &error)),
            };
            let listed = page
                .get(key)
                .filter(|list| matches!(list.kind(), Kind::Array | Kind::Null));
            let listed: Vec<_> = listed
                .ok_or_else(|| malformed("gave no list"))?
                .items()
                .collect();
            // An empty cursor is valid, but some servers mean "no more" by it and start again.
            let next = page.get("nextCursor").filter(|next| !next.is_null());
            let starts_again = if listed.is_empty() {
                next == cursor
            } else {
                items.starts_with(&listed)
            };
            if starts_again && cursor.is_some_and(|cursor| cursor.text() == "\"\"") {
                return Ok(items);
            }
            items.extend(listed);
            bytes += page.bytes().len();
            let Some(next) = next else { return Ok(items) };
            if !cursors.insert(next.to_bytes())
                || cursors.len() > MOST_PAGES
                || bytes > MAX_MESSAGE_BYTES
            {
                return Err(malformed("never ends"));
            }
            cursor = Some(next);
        }
    }

    fn can_mirror(&self, tool: &Json) -> bool {
        let checked = mirrored_parameters(&tool.get("inputSchema").unwrap_or_default());
        let name = tool.get_str("name").unwrap_or_default();
        checked
            .inspect_err(|why| {
                self.peer
                    .note(&format!("left out the tool {name:?}: {why}"))
            })
            .is_ok()
    }
}
