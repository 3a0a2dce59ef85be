//! Proving that a person is at the command line.
