//! From the text of a line to its words, and to the tree that they form.
//!
//! The tokenizer of `brush_parser` differs from bash in corners, such as comments and
//! here-documents inside `$(…)`. Each difference could hide a command, and it nests without limit.
//! So the words are cut here, and only that crate's grammar is used.

mod dollar;
pub mod grammar;
mod here_document;
mod lexer;
mod quoting;
mod word;

pub use lexer::{Redirect, Token, tokenize};
pub use word::{Piece, Word, assigned_name};
