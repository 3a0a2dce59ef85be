//! The names under which tools and prompts are listed. They are looked up, and never taken apart.

use byleave_wire::Digest;

/// The shortest limit among common clients.
const MAX_LENGTH: usize = 64;

const TAG_LENGTH: usize = 8;

/// However long a tool's name is, this much of its server's name is kept.
const MIN_SERVER_LENGTH: usize = 12;

/// The name of a tool or prompt on a connection to several servers.
///
/// It is `server__name` where that is short, plain and can be read in only one way, and otherwise
/// [`tagged`]. It depends on nothing else, so it is the same on every start.
pub fn combined(server: &str, name: &str) -> String {
    let joined = format!("{server}__{name}");
    let is_ambiguous = server.contains("__") || server.ends_with('_');

    if is_ambiguous || joined.len() > MAX_LENGTH || !joined.chars().all(is_plain) {
        return tagged(server, name);
    }

    joined
}

/// As much of both names as fits, with a tag that is made from the whole of them.
pub fn tagged(server: &str, name: &str) -> String {
    let room = MAX_LENGTH - TAG_LENGTH - "___".len();

    // The tool's name says more than the server's, so it gets the room first.
    let server_room = room.saturating_sub(name.len()).max(MIN_SERVER_LENGTH);
    let server_part = plain_start(server, server_room);
    let name_part = plain_start(name, room - server_part.len());

    let tag = Digest::of_parts([server, name]);
    format!("{server_part}__{name_part}_{tag:.TAG_LENGTH$}")
}

/// Whether `listed_name` is the tagged name of this tool or prompt.
pub fn is_tagged(listed_name: &str, server: &str, name: &str) -> bool {
    // Most names end in no tag at all, which is quick to see.
    let ends_in_tag = listed_name
        .rsplit_once('_')
        .is_some_and(|(_, tag)| tag.len() == TAG_LENGTH);

    ends_in_tag && listed_name == tagged(server, name)
}

/// The first characters of `text`, with an underscore for each that is not plain.
fn plain_start(text: &str, length: usize) -> String {
    let replace = |character| if is_plain(character) { character } else { '_' };
    text.chars().map(replace).take(length).collect()
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn plain_names_are_joined() {
        assert_eq!(combined("files", "read_file"), "files__read_file");
    }

    #[test]
    fn long_odd_and_ambiguous_names_stay_short_plain_and_distinct() {
        let long_server = "s".repeat(30);
        let long_tool = "t".repeat(50);
        let pairs = [
            (&*long_server, &*long_tool),
            (&long_server, &format!("{long_tool}2")),
            ("a__b", "c"),
            ("a", "b__c"),
            ("a_", "b"),
            ("a", "_b"),
            ("gw", "a.dot"),
            ("gw", "a_dot"),
            ("gw", "東京"),
            ("gw", "大阪"),
        ];

        let mut names = HashSet::new();
        for (server, tool) in pairs {
            let name = combined(server, tool);

            assert!(name.len() <= MAX_LENGTH, "{name}");
            assert!(name.chars().all(is_plain), "{name}");
            assert!(names.insert(name));
        }
    }
}
