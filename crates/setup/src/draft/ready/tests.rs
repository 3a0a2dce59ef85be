//! Tests of the ready maps' files, and of which launches they are given to.

use std::collections::BTreeSet;

use serde_json::json;

use super::*;
use crate::draft::tests::{drafted, home, tool};

/// Whether a server that lists this tool gets a row for it that is not a guess.
fn is_known(line: &str, tool_name: &str) -> bool {
    let words = shell_words::split(line).unwrap();
    let words: Vec<_> = words.iter().map(String::as_str).collect();

    let keys = drafted(&home(), &words, &[tool(tool_name, &[])]);
    keys["tools"][tool_name]["drafted"].is_null()
}

#[test]
fn every_file_is_built_in_and_parses() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/maps");

    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();

        let is_a_recipe = RECIPES.iter().any(|(_, known)| *known == text);
        assert!(is_a_recipe || path.ends_with("starter.toml"), "{path:?}");
    }
}

#[test]
fn every_map_loads_with_all_its_rows_and_is_found_by_each_of_its_names() {
    let mut seen = BTreeSet::new();

    for (recipe, text) in RECIPES.iter() {
        assert!(text.starts_with("# Model-labelled, from "), "{text}");
        let rows = ReadyMap::parse(recipe, text).unwrap().rows;

        let mut tools = Vec::new();
        for (name, row) in &rows {
            let selectors = row["arguments"].as_inline_table().unwrap().iter();
            let names = selectors.map(|(selector, _)| selector);
            let top_level: Vec<_> = names.filter(|name| !name.contains(['[', '.'])).collect();
            tools.push(tool(name, &top_level));
        }

        let mut lines = Vec::new();
        for (runner, names) in [
            ("npx ", &recipe.npm),
            ("uvx ", &recipe.pypi),
            ("uvx git+https://", &recipe.repositories),
            ("python -m ", &recipe.modules),
            ("docker run ", &recipe.images),
            ("", &recipe.urls),
            ("", &recipe.programs),
        ] {
            lines.extend(names.iter().map(|name| format!("{runner}{name}")));
        }
        assert!(!lines.is_empty(), "{text}");

        for line in lines {
            let keys = drafted(&home(), &line.split(' ').collect::<Vec<_>>(), &tools);
            let first = tools[0]["name"].as_str().unwrap();

            assert_eq!(keys["tools"][first]["drafted"], json!(null), "{line}");
            assert!(seen.insert(line.clone()), "two maps claim {line}");
        }
    }
}

#[test]
fn a_server_is_known_however_it_is_launched() {
    for line in [
        "npx -y @upstash/context7-mcp",
        "/home/dana/.nvm/bin/npx --yes @upstash/context7-mcp@latest --api-key dummy",
        "npx --registry https://mirror.test -p @upstash/context7-mcp@^4.1 context7-mcp",
        "npm exec -- @upstash/context7-mcp@4.7.1",
        "bunx --bun @upstash/context7-mcp",
        "bun x @upstash/context7-mcp",
        "pnpm dlx @upstash/context7-mcp",
        "yarn dlx @upstash/context7-mcp",
        r"cmd /c 'C:\Program Files\nodejs\npx.cmd' -y @upstash/context7-mcp",
        "cmd.exe /c 'npx -y @upstash/context7-mcp'",
        "bash -lc 'exec npx -y @upstash/context7-mcp'",
        "env A=b npx @upstash/context7-mcp",
        "node /x/node_modules/@upstash/context7-mcp/dist/index.js",
        "/usr/local/bin/context7-mcp",
        "docker run -i --rm -e KEY --name=docs mcp/context7:latest",
        "podman run -it docker.io/mcp/context7@sha256:00",
        "https://mcp.context7.com/mcp?client=a",
        "https://MCP.context7.com:443",
        "npx -y mcp-remote@latest https://mcp.context7.com/sse --header 'A: b'",
    ] {
        assert!(is_known(line, "query-docs"), "{line}");
    }

    for line in [
        "uvx mcp-server-time==1.0",
        "uvx --python 3.12 --with 'mcp<2' MCP_server.time@latest",
        "uvx --from 'mcp-server-time[extra]>=1' mcp-server-time",
        "uv tool run mcp-server-time",
        "uv run --with mcp-server-time mcp-server-time",
        "pipx run mcp-server-time",
        "python3.12 -m mcp_server_time",
    ] {
        assert!(is_known(line, "convert_time"), "{line}");
    }

    let serena = "uvx --from git+https://github.com/oraios/serena@v1 serena start-mcp-server";
    assert!(is_known(serena, "list_memories"));
    assert!(is_known("php /app/artisan boost:mcp", "last-error"));
}

#[test]
fn a_look_alike_is_not_known() {
    for line in [
        "npx context7-mcp",
        "npx @other/context7-mcp",
        "npx @upstash/context7-mcp-2",
        "npx @upstash/context7-mcp@npm:other",
        "npx @upstash/context7-mcp@npm:other@1",
        "npx @upstash/context7-mcp@other/repository",
        "npx @upstash/context7-mcp@other.tgz",
        "npx other @upstash/context7-mcp",
        "npx --new-switch other @upstash/context7-mcp",
        "npx -p other @upstash/context7-mcp",
        "npx -p other -p @upstash/context7-mcp other",
        "npx -p @upstash/context7-mcp node other.js",
        "uvx context7-mcp",
        "node other.js @upstash/context7-mcp",
        "node /x/node_modules/@upstash/context7-mcp/node_modules/other/index.js",
        "node /x/node_modules/@upstash/context7-mcp/../other/index.js",
        "sh -c 'npx @upstash/context7-mcp --help; other'",
        "docker run registry.test/mcp/context7",
        "docker run -e mcp/context7 other",
        "docker run other mcp/context7",
        "docker run --entrypoint other mcp/context7",
        "http://mcp.context7.com/mcp",
        "https://mcp.context7.com:8443/mcp",
        "https://mcp.context7.com.other.test/mcp",
        "https://mcp.context7.com@other.test/mcp",
        "https://other.test/https://mcp.context7.com/mcp",
        "npx other-remote https://mcp.context7.com/mcp",
        "npx mcp-remote https://other.test https://mcp.context7.com/mcp",
    ] {
        assert!(!is_known(line, "query-docs"), "{line}");
    }

    for line in [
        "npx mcp-server-time",
        "uvx --from other mcp-server-time",
        "uvx mcp-server-time@https://other.test/a.whl",
        "uvx ./mcp-server-time",
        "python /mcp-server-time/other.py",
    ] {
        assert!(!is_known(line, "convert_time"), "{line}");
    }

    let fork = "uvx --from git+https://github.com/other/serena serena";
    assert!(!is_known(fork, "list_memories"));
    assert!(!is_known("https://api.githubcopilot.com/mcp2", "get_me"));
}

#[test]
fn a_program_that_only_shares_a_name_gets_none_of_the_hosts() {
    let tools = [tool("other", &[])];

    let program = drafted(&home(), &["tavily-mcp"], &tools);
    assert_eq!(program["reach"], json!(null));

    let package = drafted(&home(), &["npx", "tavily-mcp"], &tools);
    assert_eq!(package["reach"], json!(["api.tavily.com"]));
}
