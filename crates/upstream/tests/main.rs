//! The parts that need no server. The end-to-end tests drive the rest through the binary.

mod frames;
mod mirrored;
