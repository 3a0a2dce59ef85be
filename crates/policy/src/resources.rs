//! Which resources and prompts a caller can reach. None is exposed until the map names it.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::access::grants;
use crate::kinds::path::{self, Readings};
use crate::layer::Layer;
use crate::map::{Scope, real_paths, with_real_paths};
use crate::rules::{Family, Rule};
use crate::text::{is_mentioned, wildcard};
use crate::{Caller, Facts, Policy, Server, Verdict};

/// In a `resources` pattern, this stands for one segment that names a readable collection.
const COLLECTION: &str = "{collection}";

/// A server of one layer, as one caller reads from it.
struct ReadAccess<'a> {
    layer: &'a Layer,
    caller: &'a Caller,
    server: &'a Server,
}

impl Policy {
    /// Whether the caller may list, read and subscribe to a resource.
    ///
    /// A `file:` URI also faces the scope and the `Read` rules. There is no way to ask about a
    /// resource, so one that would ask is not exposed.
    pub fn exposes_resource(
        &self,
        caller: &Caller,
        server: &str,
        uri: &str,
        facts: &dyn Facts,
    ) -> bool {
        let decoded = percent_decode_str(uri).decode_utf8_lossy();
        let climbs = decoded.split(['/', '\\']).any(|part| part.trim() == "..");
        if climbs || uri.contains(char::is_control) {
            return false;
        }

        self.in_every_layer(caller, server, |access| {
            access.patterns_cover(uri, |name| access.reads_collection(name))
                && !access.names_closed_collection(&decoded)
                && (!is_file_uri(uri) || access.reads_file_uri(uri, facts))
        })
    }

    /// Whether the caller may list a resource template, which is so when a pattern covers it as it
    /// is written. Each URI that is made from it is judged by itself.
    pub fn exposes_template(&self, caller: &Caller, server: &str, uri_template: &str) -> bool {
        self.in_every_layer(caller, server, |access| {
            let is_open = |name: &str| name.starts_with('{') || access.reads_collection(name);

            access.patterns_cover(uri_template, is_open)
                && !access.names_closed_collection(uri_template)
        })
    }

    /// Whether the caller may list and get a prompt.
    pub fn exposes_prompt(&self, caller: &Caller, server: &str, name: &str) -> bool {
        let covers = |patterns: &Vec<String>| patterns.iter().any(|entry| wildcard(entry, name));

        self.in_every_layer(caller, server, |access| {
            access.server.prompts.iter().all(covers) && !access.server.hides(name)
        })
    }

    /// Whether, in every layer, the caller may read from the server and `is_exposed` agrees.
    fn in_every_layer(
        &self,
        caller: &Caller,
        server: &str,
        is_exposed: impl Fn(&ReadAccess) -> bool,
    ) -> bool {
        // Resources and prompts have no owner argument by which they could be limited.
        if caller.narrowing.owndata {
            return false;
        }

        self.layers().all(|layer| {
            let Some(server) = layer.map.servers.get(server) else {
                return false;
            };
            let access = ReadAccess {
                layer,
                caller,
                server,
            };
            access.reads_server() && is_exposed(&access)
        })
    }
}

impl ReadAccess<'_> {
    fn reads_server(&self) -> bool {
        let name = &self.server.name;
        let denies_server = |rule: &Rule| {
            rule.verdict == Verdict::Deny && rule.is_bare() && rule.names_server(name)
        };

        self.layer.shows_server(self.caller, name)
            && self.has_read_grant(None)
            && !self.rules().any(denies_server)
    }

    fn reads_collection(&self, name: &str) -> bool {
        let mut scopes = self.server.scopes.iter();

        self.layer
            .shows_collection(self.caller, self.server, None, name)
            && scopes.all(|scope| scope.has_collection(name))
            && self.has_read_grant(Some(name))
    }

    fn has_read_grant(&self, collection: Option<&str>) -> bool {
        match grants(self.caller, self.server) {
            Some(grants) => grants.cover(&format!("{}:read", self.server.name), collection),
            None => true,
        }
    }

    /// The rules that may concern the server as a whole.
    fn rules(&self) -> impl Iterator<Item = &Rule> {
        let rules = self.layer.map.rules.candidates(self.server, "");
        rules.map(AsRef::as_ref)
    }

    /// Whether each level's `resources` has a pattern that the URI fits.
    fn patterns_cover(&self, uri: &str, is_open: impl Fn(&str) -> bool) -> bool {
        let covers =
            |patterns: &Vec<String>| patterns.iter().any(|entry| fits(entry, uri, &is_open));
        self.server.resources.iter().all(covers)
    }

    /// Whether some part of the URI is a collection that the map knows and the caller cannot read.
    /// This protects servers whose patterns have no `{collection}`.
    fn names_closed_collection(&self, uri: &str) -> bool {
        let server = self.server;
        let after_scheme = uri.split_once(':').map_or(uri, |(_, rest)| rest);

        if server.hidden.iter().any(|name| is_mentioned(uri, name))
            || after_scheme.split('/').any(|part| server.hides(part))
        {
            return true;
        }

        let is_in_uri = |name: &str| {
            let mut parts = after_scheme.split(['/', ':', '?', '=', '&', '#']);
            parts.any(|part| part.eq_ignore_ascii_case(name))
        };
        self.known_collections()
            .any(|name| is_in_uri(name) && !self.reads_collection(name))
    }

    /// The collections that the server's scopes or any role list.
    fn known_collections(&self) -> impl Iterator<Item = &String> {
        let of_scopes = self.server.scopes.iter().map(|scope| &scope.collections);
        let of_roles = self.layer.map.all_roles().map(|role| &role.collections);

        of_scopes.chain(of_roles).flatten().flatten()
    }

    fn reads_file_uri(&self, uri: &str, facts: &dyn Facts) -> bool {
        let Some(paths) = paths_of_uri(uri, facts) else {
            return false;
        };

        paths.iter().all(|path| match path::exact(path, facts) {
            Ok(file) => self.reads_file(&file, facts),
            Err(_) => false,
        })
    }

    fn reads_file(&self, file: &Readings, facts: &dyn Facts) -> bool {
        let own_files = with_real_paths(&self.layer.map.own_files, facts);
        let mut scopes = self.server.scopes.iter();

        file.unknown.is_empty()
            && scopes.all(|scope| is_in_scope(file, scope, facts))
            && !own_files.iter().any(|own| file.touches(own))
            && !self.rules().any(|rule| self.restricts(rule, file, facts))
    }

    /// Whether the rule denies reading the file, or asks about it.
    fn restricts(&self, rule: &Rule, file: &Readings, facts: &dyn Facts) -> bool {
        if !rule.restricts() || rule.family() != Some(Family::Read) {
            return false;
        }

        let pattern = rule.file_pattern(self.server.scope_paths());
        let located = pattern.locate(facts);
        file.names().any(|name| located.matches_on_disk(name, file))
    }
}

fn is_file_uri(uri: &str) -> bool {
    let scheme = uri.trim_start().get(.."file:".len());
    scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case("file:"))
}

/// The file as a server that decodes the URI finds it, and as one that only cuts the scheme off.
fn paths_of_uri(uri: &str, facts: &dyn Facts) -> Option<Vec<PathBuf>> {
    let decoded = Url::parse(uri).ok()?.to_file_path().ok()?;
    let mut paths = vec![decoded];

    // A name with `%20` in it matters only if something is really called that.
    if let Some(undecoded) = uri.strip_prefix("file://").map(PathBuf::from)
        && undecoded.is_absolute()
        && !paths.contains(&undecoded)
        && matches!(facts.entry(&undecoded), Ok(Some(_)))
    {
        paths.push(undecoded);
    }
    Some(paths)
}

fn is_in_scope(file: &Readings, scope: &Scope, facts: &dyn Facts) -> bool {
    let Some(written_roots) = &scope.paths else {
        return true;
    };
    let roots: Vec<PathBuf> = written_roots
        .iter()
        .flat_map(|root| real_paths(root, facts))
        .collect();

    let mut paths = file.resolved.iter();
    paths.all(|path| roots.iter().any(|root| path.starts_with(root)))
}

/// Whether the URI fits the pattern, with an open collection where the pattern has `{collection}`.
fn fits(pattern: &str, uri: &str, is_open: impl Fn(&str) -> bool) -> bool {
    let Some((before, after)) = pattern.split_once(COLLECTION) else {
        return wildcard(pattern, uri);
    };
    let Some(rest) = uri.strip_prefix(before) else {
        return false;
    };

    let name_end = rest.find(['/', '?', '#']).unwrap_or(rest.len());
    let (name, following) = rest.split_at(name_end);
    wildcard(after, following) && is_open(&percent_decode_str(name).decode_utf8_lossy())
}
