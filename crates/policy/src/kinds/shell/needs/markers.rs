//! The comments by which an agent asks for more than the sandbox gives, such as
//! `# byleave: read ~/notes`.

use crate::kinds::shell::syntax::{Token, tokenize};
use crate::kinds::{Message, Problem};

/// One request of a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Marker {
    /// To run outside the sandbox.
    Outside,
    /// To read this path, which is as the agent wrote it.
    Read(String),
    Write(String),
}

/// The requests among a line's comments. One that cannot be read refuses the line, which would
/// otherwise run without what the agent asked for.
pub fn markers(line: &str) -> Result<Vec<Marker>, Problem> {
    if !line.contains("byleave:") {
        return Ok(Vec::new());
    }

    // The same text may stand in a here-document or between quotes, where it is no comment.
    let (tokens, _) = tokenize(line);
    let mut in_words = Vec::new();
    for token in &tokens {
        match token {
            Token::Word(word) => in_words.extend(requests(&word.source)),
            Token::Redirect(redirect) => in_words.extend(requests(&redirect.target.source)),
            Token::Operator(_) => {}
        }
    }

    let mut markers = Vec::new();
    for request in requests(line) {
        // A word may end before the rest of its row does.
        match in_words.iter().position(|text| request.starts_with(text)) {
            Some(position) => {
                in_words.remove(position);
            }
            None => markers.push(parse(request)?),
        }
    }
    Ok(markers)
}

/// What follows `# byleave:` on each row of the text.
fn requests(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|row| {
        let (before, request) = row.split_once("byleave:")?;
        before.trim_end().ends_with('#').then(|| request.trim())
    })
}

fn parse(request: &str) -> Result<Marker, Problem> {
    let (verb, rest) = request.split_once([' ', '\t']).unwrap_or((request, ""));
    let path = rest.trim().trim_matches(['"', '\'']).to_owned();

    match verb {
        "outside" => Ok(Marker::Outside),
        "read" if !path.is_empty() => Ok(Marker::Read(path)),
        "write" if !path.is_empty() => Ok(Marker::Write(path)),
        _ => {
            let why = Message::new().quote(&format!("# byleave: {request}")).say(
                " is no request; write `outside`, `read PATH` or `write PATH` after the colon",
            );
            Err(Problem::Refused(why))
        }
    }
}
