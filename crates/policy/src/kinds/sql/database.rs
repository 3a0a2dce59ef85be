//! Which database a server talks to, as the map's `dialect` says.

use serde::{Deserialize, Serialize};

use super::Dialect;

/// The schemes of URLs for SQL databases whose syntax byleave does not know.
const OTHER_SCHEMES: [&str; 16] = [
    "athena",
    "awsathena",
    "bigquery",
    "clickhouse",
    "databricks",
    "db2",
    "duckdb",
    "firebird",
    "hana",
    "mssql",
    "oracle",
    "presto",
    "snowflake",
    "sqlserver",
    "sybase",
    "trino",
];

/// The database whose SQL a server takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Database {
    #[serde(alias = "postgres")]
    PostgreSql,
    #[serde(alias = "mariadb")]
    MySql,
    Sqlite,
    /// Any other, such as SQL Server or Oracle. All its SQL asks.
    Other,
}

impl Database {
    /// Whether an argument or a variable of a launch holds the URL of an [other](Self::Other)
    /// database, as `--dsn=sqlserver://db` and `jdbc:oracle:thin:@db` do.
    pub fn is_other_named_in(text: &str) -> bool {
        let text = text.to_ascii_lowercase();

        for word in text.split(['=', ' ', '"', '\'']) {
            let scheme = match word.strip_prefix("jdbc:") {
                Some(jdbc_url) => jdbc_url.split_once(':'),
                None => word.split_once("://"),
            };

            if let Some((scheme, _)) = scheme {
                // SQLAlchemy adds the driver's name, as in `mssql+pyodbc`.
                let (name, _) = scheme.split_once('+').unwrap_or((scheme, ""));

                if OTHER_SCHEMES.contains(&name) {
                    return true;
                }
            }
        }

        false
    }

    /// The dialects in which to read a text. It must be harmless in each.
    pub(super) fn dialects(database: Option<Self>) -> &'static [Dialect] {
        match database {
            Some(Self::PostgreSql) => &[Dialect::PostgreSql],
            Some(Self::MySql) => &[Dialect::MySql],
            Some(Self::Sqlite) => &[Dialect::Sqlite],
            Some(Self::Other) | None => &[Dialect::PostgreSql, Dialect::MySql, Dialect::Sqlite],
        }
    }
}
