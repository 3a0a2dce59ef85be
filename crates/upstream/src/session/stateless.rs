//! A request to a server of the stateless revision.

use byleave_wire::mcp::{
    META, META_CLIENT_CAPABILITIES, META_CLIENT_INFO, META_LOG_LEVEL, META_PROTOCOL_VERSION,
};
use byleave_wire::mirrored::request_headers;
use byleave_wire::rpc::Answer;
use byleave_wire::{Exchange, Json, Method, ObjectWriter, Revision, RpcError};
use http::HeaderValue;

use super::parked::{INPUT_RESPONSES, read_response};
use super::{CLIENT_INFO, ServerSession, recipient_of, write_callers_meta};
use crate::Outgoing;
use crate::error::Fault;
use crate::http::{Resend, SendOptions};
use crate::peer::{Recipient, RpcCall};
use crate::permission::Origin;

/// The client capabilities that a server learns of only if the map grants them to it.
const QUESTION_CAPABILITIES: [&str; 3] = ["elicitation", "roots", "sampling"];

/// What goes into a request of this revision, whether it is a caller's or byleave's own.
struct StatelessRequest<'a> {
    method: Method,
    params: &'a Json,
    exchange: &'a Exchange,
    definition: Option<&'a Json>,
}

impl ServerSession {
    /// Sends one round of a caller's request, and waits for its answer.
    pub(super) async fn request_stateless(
        &self,
        request: &Outgoing<'_>,
        resend: Resend,
    ) -> Result<Answer, Fault> {
        // An older client may have answered a question with an error. This revision has no way to
        // tell the server so, and the server holds nothing open, so the request ends here.
        if let Some(error) = error_among_responses(&request.params) {
            return Ok(Err(error));
        }

        let mut call = self.send_stateless(request, recipient_of(request), resend)?;
        call.answer().await
    }

    /// Sends a caller's request.
    pub(super) fn send_stateless(
        &self,
        request: &Outgoing,
        recipient: Recipient,
        resend: Resend,
    ) -> Result<RpcCall, Fault> {
        let options = SendOptions {
            resend,
            ..SendOptions::new(request.origin())
        };
        let request = StatelessRequest {
            method: request.method,
            params: &request.params,
            exchange: request.exchange,
            definition: request.definition,
        };

        self.send_with_meta(&request, recipient, options)
    }

    /// Sends a request of byleave's own, which declares every capability that the map grants.
    pub(super) fn send_own_stateless(
        &self,
        method: Method,
        params: &Json,
        recipient: Recipient,
    ) -> Result<RpcCall, Fault> {
        let exchange = Exchange {
            capabilities: self.peer.context.capabilities.clone(),
            ..Exchange::default()
        };
        let request = StatelessRequest {
            method,
            params,
            exchange: &exchange,
            definition: None,
        };

        self.send_with_meta(&request, recipient, SendOptions::new(Origin::Own))
    }

    fn send_with_meta(
        &self,
        request: &StatelessRequest,
        recipient: Recipient,
        mut options: SendOptions,
    ) -> Result<RpcCall, Fault> {
        let mut call = self.peer.open_call(recipient)?;
        let call_id = call.id();
        let method = request.method.as_str();

        if self.peer.http().is_some() {
            let version = HeaderValue::from_static(Revision::STATELESS.as_str());
            options.headers = request_headers(version, method, request.params, request.definition);
        }

        let write_params = |params: ObjectWriter| {
            params
                .members_of(request.params, &[META])
                .object(META, |meta| self.write_meta(meta, call_id, request))
        };
        call.send_with(method, write_params, options)?;
        Ok(call)
    }

    fn write_meta(
        &self,
        meta: ObjectWriter,
        call_id: u64,
        request: &StatelessRequest,
    ) -> ObjectWriter {
        let declared = &request.exchange.capabilities;

        write_callers_meta(meta, call_id, request.params)
            .member(META_PROTOCOL_VERSION, Revision::STATELESS.as_str())
            .member(META_CLIENT_INFO, &*CLIENT_INFO)
            .object(META_CLIENT_CAPABILITIES, |writer| {
                self.write_capabilities(writer, declared)
            })
            .member(META_LOG_LEVEL, &request.exchange.log_level)
    }

    /// Writes the capabilities that the client has declared, less those that the map withholds.
    fn write_capabilities(&self, mut writer: ObjectWriter, declared: &Json) -> ObjectWriter {
        let granted = &self.peer.context.capabilities;

        for (name, value) in declared.members() {
            let is_withheld = QUESTION_CAPABILITIES.contains(&&*name) && !granted.has(&name);
            if !is_withheld {
                writer = writer.member(&name, &value);
            }
        }
        writer
    }
}

fn error_among_responses(params: &Json) -> Option<RpcError> {
    let responses = params.get(INPUT_RESPONSES)?;
    responses
        .members()
        .find_map(|(_, response)| read_response(response).err())
}
