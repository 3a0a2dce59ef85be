//! Kernel confinement for child servers.
