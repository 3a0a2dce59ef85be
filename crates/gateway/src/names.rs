//! The names under which tools and prompts are listed. They are only ever looked up, never taken apart.

use byleave_wire::Digest;

/// The shortest limit among common clients.
const MAX_LENGTH: usize = 64;
const TAG_LENGTH: usize = 8;

/// `server__name` where that is short, plain and can be read in only one way. Otherwise as much of it as fits,
/// with a tag made from both parts. It depends on nothing else, so it is the same on every start.
pub fn combined(server: &str, name: &str) -> String {
    let joined = format!("{server}__{name}");
    let ambiguous = server.contains("__") || server.ends_with('_');
    if ambiguous || joined.len() > MAX_LENGTH || !joined.chars().all(is_plain) {
        tagged(server, name)
    } else {
        joined
    }
}

pub fn tagged(server: &str, name: &str) -> String {
    let plain = |text: &str, most: usize| -> String {
        text.chars()
            .map(|c| if is_plain(c) { c } else { '_' })
            .take(most)
            .collect()
    };
    let room = MAX_LENGTH - TAG_LENGTH - "___".len();
    // The tool's name says more than the server's, so it gets the room first.
    let server_part = plain(server, room.saturating_sub(name.len()).max(12));
    let name_part = plain(name, room - server_part.len());
    format!(
        "{server_part}__{name_part}_{:.TAG_LENGTH$}",
        Digest::of_parts([server, name])
    )
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_names_are_joined() {
        assert_eq!(combined("files", "read_file"), "files__read_file");
    }

    #[test]
    fn long_odd_and_ambiguous_names_stay_short_plain_and_distinct() {
        let (long_server, long_tool) = ("s".repeat(30), "t".repeat(50));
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
        let names: std::collections::HashSet<_> = pairs
            .iter()
            .map(|(server, name)| combined(server, name))
            .collect();
        assert_eq!(names.len(), pairs.len());
        assert!(
            names
                .iter()
                .all(|name| name.len() <= MAX_LENGTH && name.chars().all(is_plain)),
            "{names:?}"
        );
    }
}
