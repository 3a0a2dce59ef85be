//! The clients that byleave knows, and their files.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// An application that starts MCP servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    VsCode,
    Codex,
    Gemini,
    Opencode,
    Windsurf,
    Zed,
    Copilot,
    Devin,
    /// The unknown owner of a file that was given by its path, in any of the JSON layouts.
    Other,
}

/// The folders under which clients keep their files.
pub struct Folders {
    pub home: PathBuf,
    /// The project's folder.
    pub cwd: PathBuf,
    /// Where desktop applications keep their settings on this platform.
    pub applications: PathBuf,
}

/// One of a client's files. It is stored as part of a backup.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConfigFile {
    pub client: Client,
    pub path: PathBuf,
    /// The project that it belongs to, unless it is the user's.
    pub project: Option<PathBuf>,
}

impl Client {
    /// The name under which it is paired.
    pub fn agent(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::ClaudeDesktop => "claude-desktop",
            Self::Cursor => "cursor",
            Self::VsCode => "vscode",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::Windsurf => "windsurf",
            Self::Zed => "zed",
            Self::Copilot => "copilot",
            Self::Devin => "devin",
            Self::Other => "client",
        }
    }

    /// The same client as `byleave hook` knows it, if it does.
    pub fn adapter(self) -> Option<byleave_adapters::Client> {
        match self {
            Self::ClaudeCode => Some(byleave_adapters::Client::ClaudeCode),
            Self::Codex => Some(byleave_adapters::Client::Codex),
            Self::Gemini => Some(byleave_adapters::Client::Gemini),
            Self::Opencode => Some(byleave_adapters::Client::Opencode),
            _ => None,
        }
    }

    /// Whether a server inherits more from it than the few variables that any program needs.
    pub(super) fn passes_on_its_environment(self) -> bool {
        !matches!(self, Self::Codex | Self::ClaudeDesktop)
    }

    /// The likely owner of a file that is in none of the usual places.
    pub(super) fn guess_from_file_name(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();

        if name == "claude_desktop_config.json" {
            Self::ClaudeDesktop
        } else if name == "mcp_config.json" {
            Self::Windsurf
        } else if name == "mcp-config.json" {
            Self::Copilot
        } else if name.to_ascii_lowercase().ends_with(".toml") {
            Self::Codex
        } else {
            Self::Other
        }
    }
}
