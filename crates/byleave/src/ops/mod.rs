//! Health, metrics, traces and the upkeep of the log.
