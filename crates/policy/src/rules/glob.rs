//! Patterns as gitignore has them: `*`, `?` and `[a-z]` stay within a name, and `**` crosses names.
//! They are matched directly, because compiling a regular expression for each would slow every start.

use std::path::{Component, Path};

#[derive(Clone)]
pub(super) struct Glob {
    pub text: String,
    segments: Vec<Segment>,
}

#[derive(Clone)]
enum Segment {
    AnyDepth,
    Name(Vec<Token>),
}

#[derive(Clone)]
enum Token {
    AnyText,
    Literal(char),
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
}

impl Glob {
    pub fn new<'a>(segments: impl IntoIterator<Item = &'a str>) -> Self {
        let segment = |text| {
            if text == "**" {
                Segment::AnyDepth
            } else {
                Segment::Name(tokens(text))
            }
        };
        let texts: Vec<&str> = segments.into_iter().collect();
        Self {
            text: texts.join("/"),
            segments: texts.into_iter().map(segment).collect(),
        }
    }

    pub fn is_literal(segment: &str) -> bool {
        !segment.contains(['*', '?', '[', '\\'])
    }

    pub fn matches(&self, path: &Path, ignore_case: bool) -> bool {
        let names = path
            .components()
            .filter(|component| matches!(component, Component::Normal(_)));
        fits(
            &self.segments,
            names,
            |segment| matches!(segment, Segment::AnyDepth),
            |segment, name| {
                let Segment::Name(tokens) = segment else {
                    return false;
                };
                let name = name.as_os_str().to_string_lossy();
                fits(
                    tokens,
                    name.chars(),
                    |token| matches!(token, Token::AnyText),
                    |token, &it| token.admits(it, ignore_case),
                )
            },
        )
    }
}

impl Token {
    fn admits(&self, character: char, ignore_case: bool) -> bool {
        let cases = || {
            character
                .to_lowercase()
                .chain(character.to_uppercase())
                .filter(|_| ignore_case)
                .chain([character])
        };
        match self {
            Self::AnyText => true,
            Self::Literal(literal) => {
                *literal == character || (ignore_case && cases().any(|it| it == *literal))
            }
            Self::Class { negated, ranges } => cases().any(|it| {
                ranges
                    .iter()
                    .any(|&(first, last)| (first..=last).contains(&it))
                    != *negated
            }),
        }
    }
}

fn tokens(mut text: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    loop {
        let mut characters = text.chars();
        let Some(character) = characters.next() else {
            return tokens;
        };
        let closed_class = characters
            .as_str()
            .split_once(']')
            .filter(|(inside, _)| character == '[' && !inside.is_empty());
        tokens.push(match (character, closed_class) {
            (_, Some((inside, rest))) => {
                characters = rest.chars();
                class(inside)
            }
            ('*', _) => Token::AnyText,
            ('?', _) => Token::Class {
                negated: true,
                ranges: Vec::new(),
            },
            ('\\', _) => Token::Literal(characters.next().unwrap_or('\\')),
            (literal, _) => Token::Literal(literal),
        });
        text = characters.as_str();
    }
}

fn class(inside: &str) -> Token {
    let negation = inside.strip_prefix(['!', '^']);
    let members: Vec<char> = negation.unwrap_or(inside).chars().collect();
    let (mut ranges, mut rest) = (Vec::new(), members.as_slice());
    while let [first, '-', last, after @ ..] | [first @ last, after @ ..] = rest {
        ranges.push((*first, *last));
        rest = after;
    }
    Token::Class {
        negated: negation.is_some(),
        ranges,
    }
}

/// Matches a sequence in which some parts stand for any number of items. Only the latest of those is ever retried.
fn fits<P, I: Iterator + Clone>(
    pattern: &[P],
    mut items: I,
    is_many: impl Fn(&P) -> bool,
    admits: impl Fn(&P, &I::Item) -> bool,
) -> bool {
    let (mut next, mut retry) = (0, None::<(usize, I)>);
    loop {
        if pattern.get(next).is_some_and(&is_many) {
            next += 1;
            retry = Some((next, items.clone()));
            continue;
        }
        match (pattern.get(next), items.next(), &mut retry) {
            (part, None, _) => return part.is_none(),
            (Some(part), Some(item), _) if admits(part, &item) => next += 1,
            (_, _, Some((after_many, skipped))) => {
                skipped.next();
                (next, items) = (*after_many, skipped.clone());
            }
            (_, _, None) => return false,
        }
    }
}
