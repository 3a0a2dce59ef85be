//! The server side of the gateway: transports, revisions and supervision.
