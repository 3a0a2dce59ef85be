//! Applied maps, people, agents, approvals and the log, on SQLite or PostgreSQL.
