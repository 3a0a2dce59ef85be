//! A server's definitions, from every page of its lists, kept until they may have changed.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use byleave_wire::mirrored::mirrored_parameters;
use byleave_wire::rpc::METHOD_NOT_FOUND;
use byleave_wire::{Catalog, Json, Kind, MAX_MESSAGE_BYTES, Method, object};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::ServerSession;
use crate::error::Fault;

/// A server can change without saying so, and so its catalog is fetched again after this long.
const MAX_CATALOG_AGE: Duration = Duration::from_secs(30);
/// The time for every page of every list together.
const FETCH_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_PAGES: usize = 10_000;

/// The catalog that a session fetched last.
#[derive(Default)]
pub struct CatalogCache {
    latest: Mutex<Option<CachedCatalog>>,
    /// Held while fetching, so that many callers cause one fetch.
    fetching: tokio::sync::Mutex<()>,
}

struct CachedCatalog {
    catalog: Arc<Catalog>,
    /// The peer's list generation when the fetch began.
    generation: u64,
    fetched_at: Instant,
}

/// The pages of one list that have been read so far.
#[derive(Default)]
struct Pages {
    items: Vec<Json>,
    bytes: usize,
    /// The cursor of the page to ask for next. The first page has none.
    cursor: Option<Json>,
    seen_cursors: HashSet<Bytes>,
}

impl ServerSession {
    /// The catalog, unless it must be fetched first.
    pub fn cached_catalog(&self) -> Option<Arc<Catalog>> {
        let latest = self.catalog.latest.lock();
        let cached = latest.as_ref()?;

        let may_have_changed = cached.generation != self.peer.list_generation();
        if may_have_changed || cached.fetched_at.elapsed() >= MAX_CATALOG_AGE {
            return None;
        }
        Some(Arc::clone(&cached.catalog))
    }

    /// The catalog, which is fetched if need be.
    pub async fn catalog(&self) -> Result<Arc<Catalog>, Fault> {
        timeout(FETCH_TIMEOUT, self.refresh_catalog()).await?
    }

    async fn refresh_catalog(&self) -> Result<Arc<Catalog>, Fault> {
        let _fetching = self.catalog.fetching.lock().await;
        if let Some(catalog) = self.cached_catalog() {
            return Ok(catalog);
        }

        let generation = self.peer.list_generation();
        let fetched = self.fetch_catalog().await;

        // Another server may have taken this one's place. With no session to lose, it costs
        // nothing to probe afresh.
        if let Err(fault) = &fetched
            && self.peer.is_stateless_http()
        {
            self.peer.retire(&fault.to_string());
        }

        Ok(self.catalog.store(fetched?, generation))
    }

    async fn fetch_catalog(&self) -> Result<Catalog, Fault> {
        // Some servers have tools without declaring them, so those are always asked for.
        let (tools, prompts, resource_templates) = tokio::join!(
            self.fetch_list(Method::ListTools, "tools"),
            self.fetch_if_declared("prompts", Method::ListPrompts, "prompts"),
            self.fetch_if_declared(
                "resources",
                Method::ListResourceTemplates,
                "resourceTemplates"
            ),
        );

        let mut tools = if self.description.capabilities.has("tools") {
            tools?
        } else {
            empty_if_unavailable(tools)?
        };
        if self.peer.is_stateless_http() {
            tools.retain(|tool| self.check_header_annotations(tool));
        }

        Ok(Catalog {
            info: self.description.info.clone(),
            capabilities: self.description.capabilities.clone(),
            instructions: self.description.instructions.clone(),
            tools,
            prompts: empty_if_unavailable(prompts)?,
            resource_templates: empty_if_unavailable(resource_templates)?,
        })
    }

    async fn fetch_if_declared(
        &self,
        capability: &str,
        method: Method,
        key: &str,
    ) -> Result<Vec<Json>, Fault> {
        if !self.description.capabilities.has(capability) {
            return Ok(Vec::new());
        }
        self.fetch_list(method, key).await
    }

    /// The items under `key` in every page of one list.
    async fn fetch_list(&self, method: Method, key: &str) -> Result<Vec<Json>, Fault> {
        let malformed = |problem| Fault::Malformed(format!("{} {problem}", method.as_str()));
        let mut pages = Pages::default();

        loop {
            let params = object! { "cursor" => pages.cursor };
            let page = match self.send_own(method, &params)?.answer().await? {
                Ok(page) => page,
                Err(error) if error.code == METHOD_NOT_FOUND && pages.cursor.is_none() => break,
                Err(error) => return Err(self.report_refusal(method.as_str(), &error)),
            };

            let items: Vec<_> = match page.get(key) {
                Some(list) if matches!(list.kind(), Kind::Array | Kind::Null) => {
                    list.items().collect()
                }
                _ => return Err(malformed("gave no list")),
            };
            let next_cursor = page.get("nextCursor").filter(|cursor| !cursor.is_null());
            if pages.has_started_again(&items, next_cursor.as_ref()) {
                break;
            }

            pages.items.extend(items);
            pages.bytes += page.bytes().len();

            let Some(next_cursor) = next_cursor else {
                break;
            };
            let is_new = pages.seen_cursors.insert(next_cursor.to_bytes());
            if !is_new || pages.seen_cursors.len() > MAX_PAGES || pages.bytes > MAX_MESSAGE_BYTES {
                return Err(malformed("never ends"));
            }
            pages.cursor = Some(next_cursor);
        }

        Ok(pages.items)
    }

    /// False, with a line in the diagnostics, for a tool whose headers cannot be made.
    fn check_header_annotations(&self, tool: &Json) -> bool {
        let schema = tool.get("inputSchema").unwrap_or_default();
        let Err(why) = mirrored_parameters(&schema) else {
            return true;
        };

        let name = tool.get_str("name").unwrap_or_default();
        self.peer
            .report(&format!("left out the tool {name:?}: {why}"));
        false
    }
}

impl CatalogCache {
    /// An unchanged catalog keeps its `Arc`, by which callers tell that nothing has changed.
    fn store(&self, fetched: Catalog, generation: u64) -> Arc<Catalog> {
        let mut latest = self.latest.lock();
        let catalog = match latest.take() {
            Some(cached) if *cached.catalog == fetched => cached.catalog,
            _ => Arc::new(fetched),
        };

        *latest = Some(CachedCatalog {
            catalog: Arc::clone(&catalog),
            generation,
            fetched_at: Instant::now(),
        });
        catalog
    }
}

impl Pages {
    /// Whether the page that has just come is the first one again.
    ///
    /// An empty cursor is valid, but some servers mean "no more" by it, and then start again.
    fn has_started_again(&self, items: &[Json], next_cursor: Option<&Json>) -> bool {
        let was_cursor_empty = self
            .cursor
            .as_ref()
            .is_some_and(|cursor| cursor.text() == r#""""#);
        if !was_cursor_empty {
            return false;
        }

        if items.is_empty() {
            next_cursor == self.cursor.as_ref()
        } else {
            self.items.starts_with(items)
        }
    }
}

/// A list that the server cannot give offers nothing, and does not cost the caller the others.
fn empty_if_unavailable(list: Result<Vec<Json>, Fault>) -> Result<Vec<Json>, Fault> {
    match list {
        Err(Fault::Refused(_) | Fault::Malformed(_)) => Ok(Vec::new()),
        list => list,
    }
}
