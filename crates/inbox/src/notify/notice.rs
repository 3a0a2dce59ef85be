//! What a notification says.

use byleave_gate::approvals::Request;
use byleave_wire::reveal_line;

use crate::view::Summary;

/// The news of one request, for every channel. It holds none of the call's arguments.
pub struct Notice<'a> {
    pub request: &'a Request,
    pub summary: Summary,
    /// The request's page, if any process hosts the inbox.
    pub link: Option<String>,
}

impl Notice<'_> {
    /// Two lines: what waits for whom, and where to answer.
    pub fn text(&self) -> String {
        let Summary { asker, title, .. } = &self.summary;
        let effects = self.summary.effects.join(", ");
        let approvers = self.request.approvers.join(" or ");
        let sentence = format!("{title} ({effects}) waits for {approvers}. Asked by {asker}.");

        let where_to_answer = match &self.link {
            Some(link) => link.clone(),
            None => format!("byleave approve {}", self.summary.short_id()),
        };
        format!("{}\n{where_to_answer}", reveal_line(&sentence))
    }

    /// The same text, for a channel that reads `&`, `<` and `>` as markup.
    pub fn escaped_text(&self) -> String {
        self.text()
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
    }
}
