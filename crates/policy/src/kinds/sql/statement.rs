//! From the text of one statement to its tree, within limits.

use sqlparser::ast::{Ident, Statement};
use sqlparser::dialect::{self, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

use super::functions::{self, Pragma};
use super::{Analysis, Dialect, Table, walk};
use crate::kinds::{excerpt, lists};

const MAX_NESTING: usize = 32;
/// `a OR b OR …` is as deep a tree as it is long, and a tree is dropped by recursion.
const MAX_CHAIN: usize = 4096;

/// Adds what the statement does, or says why it cannot be read.
pub fn read(sql: &str, dialect: Dialect, analysis: &mut Analysis) -> Result<(), String> {
    let grammar: &dyn dialect::Dialect = match dialect {
        Dialect::PostgreSql => &PostgreSqlDialect {},
        Dialect::MySql => &MySqlDialect {},
        Dialect::Sqlite => &SQLiteDialect {},
    };
    let unreadable = || format!("{} is not SQL that byleave can read", excerpt(sql.trim()));
    let mut tokens = Tokenizer::new(grammar, sql)
        .tokenize()
        .map_err(|_| unreadable())?;
    // The real comments are gone, so one that the parser sees, as in MySQL's `1--'1'`, would hide what follows.
    let mut has_comment = false;
    tokens.retain(|token| {
        let Token::Whitespace(space) = token else {
            return true;
        };
        has_comment |= matches!(
            space,
            Whitespace::SingleLineComment { .. } | Whitespace::MultiLineComment(_)
        );
        false
    });
    if has_comment {
        return Err(unreadable());
    }
    if !is_shallow(&tokens) {
        return Err("a statement is nested too deeply to read".into());
    }
    if matches!(tokens.first(), Some(Token::Word(first)) if first.keyword == Keyword::TABLE) {
        tokens.splice(
            ..1,
            [
                Token::make_keyword("SELECT"),
                Token::Mul,
                Token::make_keyword("FROM"),
            ],
        );
    }
    if let [Token::Word(first), rest @ ..] = tokens.as_slice()
        && first.keyword == Keyword::PRAGMA
    {
        return pragma(rest, analysis).ok_or_else(unreadable);
    }
    quote_keywords_that_are_names(&mut tokens);
    let has_brackets = tokens.contains(&Token::LParen);
    let mut parser = Parser::new(grammar)
        .with_recursion_limit(4 * MAX_NESTING)
        .with_tokens(tokens);
    let statement = parser.parse_statement().map_err(|_| unreadable())?;
    // The parser skips whatever follows a `SHOW` that it does not know, calls included.
    let hides_calls = has_brackets && matches!(statement, Statement::ShowVariable { .. });
    if hides_calls || parser.peek_token_ref().token != Token::EOF {
        return Err(unreadable());
    }
    walk::statement(&statement, dialect, analysis);
    Ok(())
}

/// Marks `mail.from` and `AS into` as names, so that any other `FROM` or `INTO` that the parser takes for one stands out.
fn quote_keywords_that_are_names(tokens: &mut [Token]) {
    let mut expects_name = false;
    for token in tokens {
        expects_name = match token {
            Token::Word(word)
                if expects_name && matches!(word.keyword, Keyword::FROM | Keyword::INTO) =>
            {
                *token = Token::make_word(&word.value.to_ascii_lowercase(), Some('"'));
                false
            }
            Token::Word(word) => word.keyword == Keyword::AS && !expects_name,
            other => matches!(other, Token::Period),
        };
    }
}

/// What the words of an unreadable statement give away, so that a plain change is refused and not merely asked about.
pub fn guess(sql: &str, analysis: &mut Analysis) {
    const DELETING: [&str; 3] = ["delete", "drop", "truncate"];
    const WRITING: [&str; 4] = ["insert", "into", "merge", "update"];
    const WRITING_FIRST: &str = "abort alter analyze attach begin call checkpoint cluster comment commit copy create \
        detach discard do end execute flush grant handler import install kill load lock notify optimize prepare \
        reassign refresh reindex release rename repair replace reset revoke rollback savepoint security set start \
        use vacuum";
    let unquoted = sql.split(['\'', '"', '`']).step_by(2);
    let words = unquoted.flat_map(|text| {
        text.split(|character: char| !character.is_alphanumeric() && character != '_')
    });
    for (position, word) in words
        .filter(|word| !word.is_empty())
        .map(str::to_ascii_lowercase)
        .enumerate()
    {
        analysis.deletes |= DELETING.contains(&word.as_str());
        analysis.writes |=
            WRITING.contains(&word.as_str()) || (position == 0 && lists(WRITING_FIRST, &word));
    }
}

/// The parser takes no bare name as a pragma's argument, which is the usual spelling.
fn pragma(tokens: &[Token], analysis: &mut Analysis) -> Option<()> {
    let (schema, tokens) = match tokens {
        [Token::Word(schema), Token::Period, rest @ ..] => (Some(schema.value.as_str()), rest),
        _ => (None, tokens),
    };
    let [Token::Word(name), arguments @ ..] = tokens else {
        return None;
    };
    let argument = match arguments {
        [Token::LParen, Token::Word(word), Token::RParen] | [Token::Eq, Token::Word(word)] => {
            Some(&word.value)
        }
        [
            Token::LParen,
            Token::SingleQuotedString(text),
            Token::RParen,
        ]
        | [Token::Eq, Token::SingleQuotedString(text)] => Some(text),
        _ => None,
    };
    match (
        functions::pragma(&name.value.to_ascii_lowercase()),
        argument,
    ) {
        (Pragma::AboutTable, Some(table)) => {
            let parts: Vec<Ident> = schema
                .into_iter()
                .chain([table.as_str()])
                .map(Ident::new)
                .collect();
            analysis.tables.push(Table::named(&parts, Dialect::Sqlite));
        }
        (Pragma::AboutTable | Pragma::Report, _) => {}
        (Pragma::Setting, _) if arguments.is_empty() => {}
        (Pragma::Setting | Pragma::Other, _) => {
            analysis.writes = true;
            analysis.doubt(format!(
                "PRAGMA {} may change how the database behaves",
                excerpt(&name.value)
            ));
        }
    }
    Some(())
}

/// An upper bound on the tree's depth, without building it. The items of a list lie side by side, not in a chain.
fn is_shallow(tokens: &[Token]) -> bool {
    #[derive(Default)]
    struct Group {
        item: usize,
        deepest_inside: usize,
        longest_item: usize,
        set_operations: usize,
    }
    let depth = |group: &Group| group.longest_item + group.deepest_inside + group.set_operations;
    let (mut outer, mut group) = (Vec::new(), Group::default());
    for token in tokens {
        group.item += 1;
        group.longest_item = group.longest_item.max(group.item);
        match token {
            Token::LParen | Token::LBracket => outer.push(std::mem::take(&mut group)),
            Token::RParen | Token::RBracket => {
                let inside = depth(&group);
                group = outer.pop().unwrap_or_default();
                group.deepest_inside = group.deepest_inside.max(inside);
            }
            Token::Comma => group.item = 0,
            Token::Word(word)
                if matches!(
                    word.keyword,
                    Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::MINUS
                ) =>
            {
                group.set_operations += 1;
            }
            _ => {}
        }
        if outer.len() > MAX_NESTING || depth(&group) > MAX_CHAIN {
            return false;
        }
    }
    outer
        .iter()
        .map(|group| group.longest_item + group.set_operations)
        .sum::<usize>()
        <= MAX_CHAIN
}
