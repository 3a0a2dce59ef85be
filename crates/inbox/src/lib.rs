//! The web pages where people answer requests.
