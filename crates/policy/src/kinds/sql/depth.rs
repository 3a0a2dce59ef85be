//! Bounds the depth of a syntax tree before it is built.
//!
//! The tree is walked and dropped by recursion, so a deep one would overflow the stack.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

/// How many levels of brackets a statement may have.
pub(super) const MAX_NESTING: usize = 32;

/// How deep the tree may be. `a OR b OR …` makes a tree that is as deep as the chain is long.
const MAX_DEPTH: usize = 4096;

/// The tokens seen so far inside one pair of brackets, or outside all of them.
#[derive(Default)]
struct Group {
    /// The number of tokens since the last comma. The items of a list lie side by side in the
    /// tree, so only the longest adds to its depth.
    current_item: usize,
    longest_item: usize,
    /// The depth of the deepest group that has been closed inside this one.
    deepest_inside: usize,
    /// Each `UNION` or the like adds a level, whatever commas lie between.
    set_operations: usize,
}

impl Group {
    /// An upper bound on the depth of the group's tree.
    fn depth(&self) -> usize {
        self.longest_item + self.deepest_inside + self.set_operations
    }
}

/// Whether the tree for these tokens is certain to be shallow enough.
pub(super) fn is_within_limits(tokens: &[Token]) -> bool {
    let mut enclosing: Vec<Group> = Vec::new();
    let mut group = Group::default();

    for token in tokens {
        group.current_item += 1;
        group.longest_item = group.longest_item.max(group.current_item);

        match token {
            Token::LParen | Token::LBracket => enclosing.push(std::mem::take(&mut group)),
            Token::RParen | Token::RBracket => {
                let closed_depth = group.depth();
                group = enclosing.pop().unwrap_or_default();
                group.deepest_inside = group.deepest_inside.max(closed_depth);
            }
            Token::Comma => group.current_item = 0,
            Token::Word(word) if is_set_operator(word.keyword) => group.set_operations += 1,
            _ => {}
        }

        if enclosing.len() > MAX_NESTING || group.depth() > MAX_DEPTH {
            return false;
        }
    }

    // The parser builds a tree for groups that are never closed too, before it finds the error.
    let unclosed_depth: usize = enclosing
        .iter()
        .map(|group| group.longest_item + group.set_operations)
        .sum();

    unclosed_depth <= MAX_DEPTH
}

fn is_set_operator(keyword: Keyword) -> bool {
    matches!(
        keyword,
        Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::MINUS
    )
}
