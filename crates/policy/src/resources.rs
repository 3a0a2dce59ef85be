//! Which resources and prompts a caller can reach. None is exposed until the map names it.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use crate::access::grants;
use crate::kinds::path::{self, Readings};
use crate::layer::Layer;
use crate::map::{real_paths, with_real_paths};
use crate::rules::{Family, Rule};
use crate::text::{is_mentioned, wildcard};
use crate::{Caller, Facts, Policy, Server, Verdict};

const COLLECTION: &str = "{collection}";

impl Policy {
    /// A `file:` URI also faces the scope and the `Read` rules. What would ask is not exposed.
    pub fn exposes_resource(
        &self,
        caller: &Caller,
        server: &str,
        uri: &str,
        facts: &dyn Facts,
    ) -> bool {
        let decoded = percent_decode_str(uri).decode_utf8_lossy();
        let is_file = uri
            .trim_start()
            .get(..5)
            .is_some_and(|scheme| scheme.eq_ignore_ascii_case("file:"));
        let climbs = decoded
            .split(['/', '\\'])
            .any(|segment| segment.trim() == "..");
        !climbs
            && !uri.contains(char::is_control)
            && self.exposes(caller, server, |layer, server| {
                let fits = |pattern: &String| {
                    fits(pattern, uri, |name| {
                        layer.reads_collection(caller, server, name)
                    })
                };
                server
                    .resources
                    .iter()
                    .all(|patterns| patterns.iter().any(fits))
                    && !layer.names_closed_collection(caller, server, &decoded)
                    && (!is_file
                        || file_readings(uri, facts)
                            .is_some_and(|all| all.iter().all(|it| layer.opens(server, it, facts))))
            })
    }

    /// A template is exposed when a pattern covers it as it is written. Each URI made from it is judged by itself.
    pub fn exposes_template(&self, caller: &Caller, server: &str, uri_template: &str) -> bool {
        self.exposes(caller, server, |layer, server| {
            let is_open =
                |name: &str| name.starts_with('{') || layer.reads_collection(caller, server, name);
            server.resources.iter().all(|patterns| {
                patterns
                    .iter()
                    .any(|pattern| fits(pattern, uri_template, is_open))
            }) && !layer.names_closed_collection(caller, server, uri_template)
        })
    }

    pub fn exposes_prompt(&self, caller: &Caller, server: &str, name: &str) -> bool {
        self.exposes(caller, server, |_, server| {
            server
                .prompts
                .iter()
                .all(|patterns| patterns.iter().any(|pattern| wildcard(pattern, name)))
                && !server.hides(name)
        })
    }

    fn exposes(
        &self,
        caller: &Caller,
        name: &str,
        is_listed: impl Fn(&Layer, &Server) -> bool,
    ) -> bool {
        let exposes = |layer: &Layer, server: &Server| {
            let denies_server = |rule: &Rule| {
                rule.verdict == Verdict::Deny && rule.is_bare() && rule.names_server(name)
            };
            layer.shows_server(caller, name)
                && grants(caller, server)
                    .is_none_or(|grants| grants.cover(&format!("{name}:read"), None))
                && !layer
                    .map
                    .rules
                    .candidates(server, "")
                    .any(|rule| denies_server(rule))
                && is_listed(layer, server)
        };
        !caller.narrowing.owndata
            && self.layers().all(|layer| {
                layer
                    .map
                    .servers
                    .get(name)
                    .is_some_and(|it| exposes(layer, it))
            })
    }
}

impl Layer {
    fn reads_collection(&self, caller: &Caller, server: &Server, name: &str) -> bool {
        self.shows_collection(caller, server, None, name)
            && server.scopes.iter().all(|scope| scope.has_collection(name))
            && grants(caller, server)
                .is_none_or(|grants| grants.cover(&format!("{}:read", server.name), Some(name)))
    }

    /// For patterns without `{collection}`: whether a collection that the map knows, and the caller cannot read, is
    /// a part of the URI.
    fn names_closed_collection(&self, caller: &Caller, server: &Server, uri: &str) -> bool {
        let known = server
            .scopes
            .iter()
            .flat_map(|scope| scope.collections.iter().flatten());
        let of_roles = self
            .map
            .role_tables
            .iter()
            .flat_map(|floor| floor.roles.values())
            .flat_map(|role| role.collections.iter().flatten());
        let rest = uri.split_once(':').map_or(uri, |(_, rest)| rest);
        let is_a_part = |name: &&String| {
            rest.split(['/', ':', '?', '=', '&', '#'])
                .any(|part| part.eq_ignore_ascii_case(name))
        };
        server.hidden.iter().any(|name| is_mentioned(uri, name))
            || rest.split('/').any(|part| server.hides(part))
            || known
                .chain(of_roles)
                .filter(is_a_part)
                .any(|name| !self.reads_collection(caller, server, name))
    }

    fn opens(&self, server: &Server, file: &Readings, facts: &dyn Facts) -> bool {
        let is_inside = |roots: &Vec<PathBuf>| {
            let roots: Vec<PathBuf> = roots
                .iter()
                .flat_map(|root| real_paths(root, facts))
                .collect();
            file.reached(false)
                .all(|path| roots.iter().any(|root| path.starts_with(root)))
        };
        let restricts = |rule: &&std::sync::Arc<Rule>| {
            rule.verdict != Verdict::Allow && rule.family() == Some(Family::Read)
        };
        file.unknown.is_empty()
            && server
                .scopes
                .iter()
                .filter_map(|scope| scope.paths.as_ref())
                .all(is_inside)
            && !with_real_paths(&self.map.own_files, facts)
                .iter()
                .any(|own| file.touches(own))
            && !self
                .map
                .rules
                .candidates(server, "")
                .filter(restricts)
                .any(|rule| {
                    let pattern = rule.file_pattern(server.scope_paths());
                    let located = pattern.locate(facts);
                    file.names().any(|name| located.matches_on_disk(name, file))
                })
    }
}

/// The file as a server that decodes the URI reads it, and as one that only cuts the scheme off.
fn file_readings(uri: &str, facts: &dyn Facts) -> Option<Vec<Readings>> {
    let decoded = url::Url::parse(uri).ok()?.to_file_path().ok()?;
    let cut = uri
        .strip_prefix("file://")
        .map(PathBuf::from)
        .filter(|cut| cut.is_absolute() && *cut != decoded);
    // A name with `%20` in it exists only if something is really called that.
    let cut = cut.filter(|cut| facts.entry(cut).is_ok_and(|entry| entry.is_some()));
    [decoded]
        .into_iter()
        .chain(cut)
        .map(|file| path::exact(&file, facts).ok())
        .collect()
}

/// Whether the URI fits the pattern, with an open collection wherever `{collection}` could stand.
fn fits(pattern: &str, uri: &str, is_open: impl Fn(&str) -> bool) -> bool {
    let Some((before, after)) = pattern.split_once(COLLECTION) else {
        return wildcard(pattern, uri);
    };
    let Some(rest) = uri.strip_prefix(before) else {
        return false;
    };
    let (name, following) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    wildcard(after, following) && is_open(&percent_decode_str(name).decode_utf8_lossy())
}
