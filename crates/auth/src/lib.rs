//! Sign-in, secrets and OAuth.
