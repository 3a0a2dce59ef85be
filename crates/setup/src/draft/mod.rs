//! Drafts rows for a server.
