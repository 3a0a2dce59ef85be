//! Which server a URI belongs to.

use byleave_wire::{Catalog, Exchange};

use super::exposure::Exposure;
use super::list::list_resources;
use crate::listing::Listing;
use crate::request::RequestContext;

/// Chooses among the servers of one connection.
pub struct Router<'a> {
    listing: &'a Listing,
    exposure: Exposure<'a>,
}

impl<'a> Router<'a> {
    pub fn new(request: &RequestContext<'_>, listing: &'a Listing) -> Self {
        Self {
            listing,
            exposure: Exposure::new(request.gate(), &listing.view),
        }
    }

    /// Fetches the servers' lists, if only those can tell whose one of the URIs is. The client may
    /// have listed long ago, or never.
    pub async fn learn(&self, request: &RequestContext<'_>, uris: &[String]) {
        if !uris.iter().any(|uri| self.is_ambiguous(uri)) {
            return;
        }

        let exchange = Exchange::default();
        let internal = RequestContext::internal(request.shared, request.connection, &exchange);

        // If the lists cannot be had, the order of the servers decides.
        let _ = Box::pin(list_resources(&internal, self.listing)).await;
    }

    /// Of the servers that expose the URI: the one that listed it, or else one with a template
    /// for it, or else the first.
    pub fn server_of(&self, uri: &str) -> Option<&'a str> {
        let candidates = self.exposing(uri);
        let listed_by = self.listing.resource_servers.lock().get(uri).cloned();

        let is_lister = |(server, _): &&(&str, &Catalog)| listed_by.as_deref() == Some(server);
        let has_template = |(_, pinned): &&(&str, &Catalog)| has_template_for(pinned, uri);

        let (server, _) = candidates
            .iter()
            .find(is_lister)
            .or_else(|| candidates.iter().find(has_template))
            .or(candidates.first())?;

        Some(server)
    }

    /// The server that declares this URI template, or else the server of this URI.
    pub fn server_of_template(&self, uri: &str) -> Option<&'a str> {
        let view = &self.listing.view;

        for (server, pinned) in self.listing.pins() {
            let is_declared = uri_templates(pinned).any(|template| template == uri);

            if is_declared && view.policy().exposes_template(&view.caller, server, uri) {
                return Some(server);
            }
        }

        self.server_of(uri)
    }

    fn is_ambiguous(&self, uri: &str) -> bool {
        if self.listing.resource_servers.lock().contains_key(uri) {
            return false;
        }

        let candidates = self.exposing(uri);
        let with_template = candidates
            .iter()
            .filter(|(_, pinned)| has_template_for(pinned, uri));

        candidates.len() > 1 && with_template.count() != 1
    }

    fn exposing(&self, uri: &str) -> Vec<(&'a str, &'a Catalog)> {
        let mut servers = Vec::new();

        for (server, pinned) in self.listing.pins() {
            if pinned.capabilities.has("resources") && self.exposure.exposes(server, uri) {
                servers.push((server, pinned));
            }
        }

        servers
    }
}

/// Whether the URI starts as one of the server's templates does, up to its first variable.
fn has_template_for(pinned: &Catalog, uri: &str) -> bool {
    uri_templates(pinned).any(|template| {
        let fixed_start = template.split('{').next().unwrap_or_default();
        uri.starts_with(fixed_start)
    })
}

fn uri_templates(pinned: &Catalog) -> impl Iterator<Item = String> {
    let templates = pinned.resource_templates.iter();
    templates.filter_map(|template| template.get_str("uriTemplate").map(String::from))
}
