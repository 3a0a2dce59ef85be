//! The part of Starlark that Codex's rule files are written in: calls and assignments of literals.

use std::collections::HashMap;

use serde_json::{Map, Value};

/// Lists nest two deep in a rule.
const MAX_NESTING: usize = 8;

/// A call such as `prefix_rule(pattern = ["ls"])`.
pub struct Call {
    pub function: String,
    /// An argument without a name has its position for a key.
    pub arguments: Map<String, Value>,
    pub line: usize,
}

/// The line of the first thing that is neither a call nor an assignment of a literal.
pub struct Unsupported {
    pub line: usize,
}

/// Adds the file's calls to `calls`, up to the first statement that would have to be run.
pub fn read_calls(text: &str, calls: &mut Vec<Call>) -> Result<(), Unsupported> {
    let mut reader = Reader {
        rest: text,
        line: 1,
        variables: HashMap::new(),
    };

    reader.skip_blanks();
    while !reader.rest.is_empty() {
        let line = reader.line;
        reader.statement(calls).ok_or(Unsupported { line })?;

        reader.take(";");
    }

    Ok(())
}

/// Each method leaves it at the next token, and gives `None` for what it cannot read.
struct Reader<'a> {
    rest: &'a str,
    line: usize,
    variables: HashMap<&'a str, Value>,
}

impl<'a> Reader<'a> {
    fn statement(&mut self, calls: &mut Vec<Call>) -> Option<()> {
        let line = self.line;
        let name = self.name()?;

        if self.take("=") {
            let value = self.value(0)?;
            self.variables.insert(name, value);
            return Some(());
        }

        self.take("(").then_some(())?;
        calls.push(Call {
            function: name.to_owned(),
            arguments: self.arguments()?,
            line,
        });
        Some(())
    }

    fn arguments(&mut self) -> Option<Map<String, Value>> {
        let mut arguments = Map::new();

        while !self.take(")") {
            let key = match self.keyword() {
                Some(keyword) => keyword.to_owned(),
                None => arguments.len().to_string(),
            };
            arguments.insert(key, self.value(0)?);

            self.separator(")")?;
        }

        Some(arguments)
    }

    /// Reads `name =`, or nothing.
    fn keyword(&mut self) -> Option<&'a str> {
        let before = (self.rest, self.line);

        let name = self.name();
        if name.is_some() && self.take("=") {
            return name;
        }

        (self.rest, self.line) = before;
        None
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_NESTING {
            return None;
        }

        if self.take("[") {
            let mut items = Vec::new();
            while !self.take("]") {
                items.push(self.value(depth + 1)?);
                self.separator("]")?;
            }
            return Some(Value::Array(items));
        }

        if self.rest.starts_with(['"', '\'']) {
            return self.string().map(Value::String);
        }

        // Lists of lists of variables could double in size with each line.
        let name = self.name()?;
        let value = self.variables.get(name)?;
        let is_flat = |items: &Vec<Value>| items.iter().all(Value::is_string);
        (depth == 0 || value.as_array().is_none_or(is_flat)).then(|| value.clone())
    }

    fn string(&mut self) -> Option<String> {
        let mut quotes = ["\"\"\"", "'''", "\"", "'"].into_iter();
        let quote = quotes.find(|quote| self.rest.starts_with(quote))?;
        self.advance(quote.len());

        let mut string = String::new();
        while !self.take(quote) {
            match self.character()? {
                '\\' => string.push(unescape(self.character()?)?),
                other => string.push(other),
            }
        }

        Some(string)
    }

    fn name(&mut self) -> Option<&'a str> {
        let is_outside = |character: char| !character.is_ascii_alphanumeric() && character != '_';
        let name = self.rest.split(is_outside).next()?;

        (!name.is_empty() && self.take(name)).then_some(name)
    }

    /// Reads a comma, which may be left out before the closing bracket.
    fn separator(&mut self, closing: &str) -> Option<()> {
        (self.take(",") || self.rest.starts_with(closing)).then_some(())
    }

    /// Reads this token, if it comes next.
    fn take(&mut self, token: &str) -> bool {
        if !self.rest.starts_with(token) {
            return false;
        }

        self.advance(token.len());
        self.skip_blanks();
        true
    }

    fn character(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.advance(character.len_utf8());
        Some(character)
    }

    fn skip_blanks(&mut self) {
        loop {
            self.advance(self.rest.len() - self.rest.trim_start().len());
            if !self.rest.starts_with('#') {
                return;
            }
            self.advance(self.rest.find(['\n', '\r']).unwrap_or(self.rest.len()));
        }
    }

    fn advance(&mut self, bytes: usize) {
        let (read, rest) = self.rest.split_at(bytes);

        self.line += read.matches('\n').count();
        self.rest = rest;
    }
}

/// The character that a backslash before `escaped` stands for.
fn unescape(escaped: char) -> Option<char> {
    match escaped {
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        '\\' | '"' | '\'' => Some(escaped),
        _ => None,
    }
}
