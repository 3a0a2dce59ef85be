//! What a server says about itself.

use serde::{Deserialize, Serialize};

use crate::Json;

/// A server's description of itself and of all that it offers.
///
/// Each list holds whole definitions from every page, in the server's order. An applied map stores
/// this as its pins, so its JSON is part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalog {
    /// The server's name and version.
    pub info: Option<Json>,
    /// In the shape of the stateless revision.
    pub capabilities: Json,
    pub instructions: Option<String>,
    pub tools: Vec<Json>,
    pub prompts: Vec<Json>,
    pub resource_templates: Vec<Json>,
}
