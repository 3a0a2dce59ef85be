//! What a lower level may do to a higher level's server: narrow it. All else is ignored and reported.

use std::sync::Arc;

use super::file::{RowFile, ServerFile};
use super::reader::Reader;
use super::values::At;
use super::{MayRequest, Origin, Row, Server};
use crate::Verdict;

impl Reader<'_> {
    pub(super) fn narrow_server(&self, server: &mut Server, at: &At<ServerFile>) {
        let (file, above) = (&at.value, server.origin.clone());
        if file.says_how_to_connect() && self.connection(&server.name, at) != server.connection {
            let cause = format!(
                "the server `{}` is defined at {above}, and cannot be launched differently",
                server.name
            );
            self.error(
                at,
                cause,
                "keep only what narrows it, or give this server another name",
            );
        }
        let reach = file.reach.as_ref().map(|hosts| {
            hosts
                .iter()
                .map(|host| host.value.clone())
                .collect::<Vec<_>>()
        });
        let (has, wants) = (
            server.may_request,
            file.may_request
                .as_deref()
                .map_or(server.may_request, MayRequest::of),
        );
        server.may_request = MayRequest {
            sampling: has.sampling && wants.sampling,
            elicitation: has.elicitation && wants.elicitation,
            roots: has.roots && wants.roots,
        };
        let widening = [
            ("sandbox", file.sandbox == Some(false) && server.sandbox),
            (
                "reach",
                reach
                    .iter()
                    .flatten()
                    .any(|host| !server.reach.contains(host)),
            ),
            ("may_request", wants != server.may_request),
            (
                "confirmation",
                file.confirmation
                    .is_some_and(|wanted| wanted < server.confirmation),
            ),
            (
                "dialect",
                file.dialect.is_some() && file.dialect != server.dialect,
            ),
            (
                "credential",
                file.credential.is_some() && file.credential != server.credential,
            ),
        ];
        self.ignore_keys(at, &widening, &above);
        server.sandbox |= file.sandbox == Some(true) && server.is_proxied();
        server.drives_screen |= file.drives_screen;
        server
            .reach
            .retain(|host| reach.as_ref().is_none_or(|kept| kept.contains(host)));
        server.confirmation = server
            .confirmation
            .max(file.confirmation.unwrap_or(server.confirmation));
        server.hidden.extend(file.hidden.iter().cloned());
        server.resources.extend(file.resources.clone());
        server.prompts.extend(file.prompts.clone());
        server
            .scopes
            .extend(self.narrower_scope(file.scope.as_ref(), &server.scopes));

        let for_all = At {
            offset: at.offset,
            value: file.row_defaults(),
        };
        for (name, row) in &mut server.rows {
            for at in [&for_all].into_iter().chain(file.tools.get(name)) {
                self.narrow_row(Arc::make_mut(row), at, &above);
            }
        }
        for (name, at) in file
            .tools
            .iter()
            .filter(|(name, _)| !server.rows.contains_key(*name))
        {
            self.ignore(at, &format!("the new row `{name}`"), above.file.display());
        }
    }

    fn narrow_row(&self, row: &mut Row, at: &At<RowFile>, above: &Origin) {
        let file = &at.value;
        let arguments = self.selectors(file.arguments.iter().flatten());
        let wanted = self.approvers(file.approver.as_ref());
        let widening = [
            (
                "mode",
                file.mode
                    .as_ref()
                    .is_some_and(|mode| mode.value == Verdict::Allow),
            ),
            (
                "approver",
                wanted
                    .iter()
                    .flatten()
                    .any(|name| !row.approvers.contains(name)),
            ),
            (
                "arguments",
                arguments
                    .iter()
                    .any(|argument| !row.arguments.contains(argument)),
            ),
            (
                "idempotent",
                file.idempotent == Some(true) && !row.idempotent,
            ),
            (
                "capability",
                file.capability.is_some() && file.capability != row.capability,
            ),
            ("results", file.results.is_some()),
            ("relative_to", file.relative_to.is_some()),
            ("log", file.log.is_some()),
            ("force", !file.force.is_empty()),
            ("guard", file.guard.is_some()),
            ("undo", file.undo.is_some()),
        ];
        self.ignore_keys(at, &widening, above);
        row.effects
            .extend(file.effect.filter(|&effect| effect != crate::Effect::Read));
        row.effect_when.extend(self.effect_when(file));
        let mode = file
            .mode
            .as_ref()
            .filter(|mode| mode.value != Verdict::Allow);
        row.modes
            .extend(mode.map(|mode| (mode.value, self.origin(mode))));
        row.scopes
            .extend(self.narrower_scope(file.scope.as_ref(), &row.scopes));
        row.approvers = fewer_approvers(&row.approvers, &wanted.unwrap_or_default());
        row.timeout = file
            .timeout
            .filter(|period| !period.0.is_zero())
            .map_or(row.timeout, |it| it.0.min(row.timeout));
        row.rate = file.rate.map_or(row.rate, |rate| row.rate.within(rate));
        row.idempotent &= file.idempotent != Some(false);
        row.drafted |= file.drafted;
    }

    fn ignore_keys<T>(&self, at: &At<T>, keys: &[(&str, bool)], above: &Origin) {
        for (key, _) in keys.iter().filter(|(_, widens)| *widens) {
            self.ignore(at, &format!("this `{key}`"), above.file.display());
        }
    }
}

impl ServerFile {
    fn row_defaults(&self) -> RowFile {
        RowFile {
            mode: self.mode.clone(),
            scope: self.scope.clone(),
            relative_to: self.relative_to.clone(),
            approver: self.approver.clone(),
            capability: self.capability.clone(),
            log: self.log.clone(),
            timeout: self.timeout,
            idempotent: self.idempotent,
            rate: self.rate,
            ..RowFile::default()
        }
    }
}

/// Those of `approvers` whom `wanted` names too, or all of them if it names none.
pub(crate) fn fewer_approvers(approvers: &[String], wanted: &[String]) -> Vec<String> {
    let both: Vec<String> = approvers
        .iter()
        .filter(|name| wanted.contains(name))
        .cloned()
        .collect();
    if both.is_empty() {
        approvers.into()
    } else {
        both
    }
}
