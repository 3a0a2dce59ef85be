//! Servers that `init` can name but leaves alone: those of plugins, and those of other clients.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::entries::{is_server, items, members};
use super::switches::{CLAUDE_CODE_MANAGED, Switches, fits, read_settings};
use super::{Client, ConfigFile, Folders, Unroutable};

/// A plugin lies at most this deep: under `cache`, its marketplace, its name and its version.
const MAX_PLUGIN_DEPTH: usize = 4;

const PLUGIN_MANIFESTS: [&str; 2] = [".claude-plugin/plugin.json", ".codex-plugin/plugin.json"];

/// Other clients' files, in the home folder or in a project.
const OTHER_CLIENTS: [(&str, &str); 10] = [
    ("amazon-q", ".amazonq/mcp.json"),
    ("amazon-q", ".aws/amazonq/mcp.json"),
    ("antigravity", ".gemini/antigravity/mcp_config.json"),
    ("cline", ".cline/data/settings/cline_mcp_settings.json"),
    ("factory", ".factory/mcp.json"),
    ("junie", ".junie/mcp/mcp.json"),
    ("kiro", ".kiro/settings/mcp.json"),
    ("lm-studio", ".lmstudio/mcp.json"),
    ("qwen", ".qwen/settings.json"),
    ("roo", ".roo/mcp.json"),
];

/// A server that a client starts from a file which `init` does not change.
pub struct BundledServer {
    pub agent: &'static str,
    pub file: PathBuf,
    pub name: String,
    pub why: Unroutable,
}

/// Every such server that is switched on.
pub fn find(folders: &Folders) -> Vec<BundledServer> {
    let mut found = Vec::new();

    let codex_plugins = folders_within(&folders.in_home(".codex/plugins"), MAX_PLUGIN_DEPTH);
    let copilot_folder = folders.in_home(".copilot/installed-plugins");
    for (client, plugins) in [
        (Client::ClaudeCode, claude_code_plugins(folders)),
        (Client::Codex, codex_plugins),
        (Client::Copilot, folders_within(&copilot_folder, 2)),
    ] {
        for file in plugins.iter().flat_map(|plugin| plugin_files(plugin)) {
            found.extend(servers_in(client.agent(), &file, Unroutable::InPlugin));
        }
    }

    for file in gemini_extensions(folders) {
        let agent = Client::Gemini.agent();
        found.extend(servers_in(agent, &file, Unroutable::InExtension));
    }
    found.extend(claude_desktop_extensions(folders));

    let managed = Path::new(CLAUDE_CODE_MANAGED).join("managed-mcp.json");
    let agent = Client::ClaudeCode.agent();
    found.extend(servers_in(agent, &managed, Unroutable::Managed));

    found.extend(of_other_clients(folders));
    found
}

/// The folders of the plugins that are installed for this project and are not switched off.
fn claude_code_plugins(folders: &Folders) -> Vec<PathBuf> {
    let all = folders.in_home(".claude/plugins");
    let installed = read_settings(&all.join("installed_plugins.json"));
    if installed.is_null() {
        // A marketplace holds plugins that nobody has installed.
        let mut plugins = folders_within(&all, MAX_PLUGIN_DEPTH);
        plugins.retain(|plugin| !plugin.starts_with(all.join("marketplaces")));
        return plugins;
    }

    let switches = Switches::read(Client::ClaudeCode, &folders.cwd, folders);
    let mut plugins = Vec::new();
    for (id, installs) in members(&installed["plugins"]) {
        // Older versions have one installation in the place of a list.
        for install in items(installs).chain([installs]) {
            let project = install["projectPath"].as_str();
            let is_for_here = project.is_none_or(|project| folders.cwd.starts_with(project));

            if is_for_here && !switches.has_plugin_off(id) {
                plugins.extend(install["installPath"].as_str().map(|path| all.join(path)));
            }
        }
    }

    plugins.dedup();
    plugins
}

/// A manifest lists the plugin's servers itself, or names the files that do.
fn plugin_files(plugin: &Path) -> Vec<PathBuf> {
    let mut files = vec![plugin.join(".mcp.json")];

    for manifest in PLUGIN_MANIFESTS.map(|name| plugin.join(name)) {
        let listed = &read_settings(&manifest)["mcpServers"];
        for name in items(listed).chain([listed]).filter_map(Value::as_str) {
            files.push(plugin.join(name).components().collect());
        }
        files.push(manifest);
    }

    files.sort();
    files.dedup();
    files
}

/// The manifests of the extensions that are not switched off in this folder.
fn gemini_extensions(folders: &Folders) -> Vec<PathBuf> {
    let of_user = folders.in_home(".gemini/extensions");
    let enablement = read_settings(&of_user.join("extension-enablement.json"));
    let here = format!("{}/", folders.cwd.display());

    let mut extensions = folders_within(&of_user, 1);
    extensions.extend(folders_within(&folders.cwd.join(".gemini/extensions"), 1));
    extensions.dedup();

    let mut manifests = Vec::new();
    for mut extension in extensions {
        let install = read_settings(&extension.join(".gemini-extension-install.json"));
        if let (true, Some(source)) = (install["type"] == "link", install["source"].as_str()) {
            extension = source.into();
        }

        let manifest = extension.join("gemini-extension.json");
        let content = read_settings(&manifest);
        let name = content["name"].as_str().unwrap_or_default();

        // The last rule that fits decides, and one that starts with `!` switches off.
        let rules = items(&enablement[name]["overrides"]).filter_map(Value::as_str);
        let fitting = rules.filter(|rule| fits((rule.trim_start_matches('!'), &here)));
        if !fitting.last().is_some_and(|rule| rule.starts_with('!')) {
            manifests.push(manifest);
        }
    }
    manifests
}

/// Each of these extensions is one server.
fn claude_desktop_extensions(folders: &Folders) -> Vec<BundledServer> {
    let mut found = Vec::new();

    for extension in folders_within(&folders.applications.join("Claude/Claude Extensions"), 1) {
        let file = extension.join("manifest.json");

        if let Some(name) = read_settings(&file)["name"].as_str() {
            found.push(BundledServer {
                agent: Client::ClaudeDesktop.agent(),
                name: name.to_owned(),
                file: file.clone(),
                why: Unroutable::InExtension(file),
            });
        }
    }
    found
}

fn of_other_clients(folders: &Folders) -> Vec<BundledServer> {
    let mut files = Vec::new();
    for (agent, name) in OTHER_CLIENTS {
        files.push((agent, folders.home.join(name)));
        files.push((agent, folders.cwd.join(name)));
    }
    files.dedup();

    let in_vs_code = "Code/User/globalStorage/saoudrizwan.claude-dev/settings";
    let cline = folders.applications.join(in_vs_code);
    files.push(("cline", cline.join("cline_mcp_settings.json")));

    let mut found = Vec::new();
    for (agent, path) in files {
        found.extend(servers_in(agent, &path, Unroutable::OtherClient));
    }
    found
}

/// The servers of a file that are neither switched off nor routed.
fn servers_in(
    agent: &'static str,
    path: &Path,
    why: fn(PathBuf) -> Unroutable,
) -> Vec<BundledServer> {
    let content = read_settings(path);
    let file = ConfigFile {
        client: Client::Other,
        path: path.to_owned(),
        project: None,
    };

    let mut entries = file.entries_of(&content);
    entries.retain(|entry| !entry.is_routed() && !entry.is_switched_off());
    let mut names: Vec<_> = entries.into_iter().map(|entry| entry.name).collect();

    // A plugin's file may have its servers at the top.
    let at_top = members(&content).filter(|(_, value)| is_server(value));
    names.extend(at_top.map(|(name, _)| name.clone()));

    let bundled = |name| BundledServer {
        agent,
        file: path.to_owned(),
        name,
        why: why(path.to_owned()),
    };
    names.into_iter().map(bundled).collect()
}

/// The folders inside `top`, down to this depth, in order of their names.
pub fn folders_within(top: &Path, depth: usize) -> Vec<PathBuf> {
    let mut inside = Vec::new();
    for entry in fs::read_dir(top).into_iter().flatten().flatten() {
        let is_skipped = matches!(entry.file_name().to_str(), Some("node_modules" | ".git"));
        if !is_skipped && entry.path().is_dir() {
            inside.push(entry.path());
        }
    }
    inside.sort();

    let mut found = Vec::new();
    for folder in inside {
        found.push(folder.clone());
        if depth > 1 {
            found.extend(folders_within(&folder, depth - 1));
        }
    }
    found
}
