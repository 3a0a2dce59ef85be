//! Guessing what a tool does. Its name counts most, then its description, and its annotations last.

use byleave_policy::Effect;
use byleave_wire::{Catalog, Json};

use super::arguments::Argument;
use super::vocabulary::{
    ADDRESSEES, INFORMATION, MESSAGES, PAYMENTS, PREAMBLE, PRIVATE_THINGS, PRODUCERS,
    PUBLIC_THINGS, SCREEN_ACTIONS, TEAM_THINGS, VERBS, VERBS_OR_NOUNS,
};
use super::words::{first_sentence, is_among, is_form_among, mentions, words_of};

/// How far into a description its verb may stand, as in "Use this tool to list".
const MAX_WORDS_BEFORE_VERB: usize = 8;

/// What a name or a sentence suggests.
#[derive(Clone, Copy)]
struct Suggestion {
    effect: Effect,
    /// Whether it rests on a word that can only be a verb.
    is_firm: bool,
}

/// Whether the server seems to be a service where other people see what is changed.
pub(in crate::draft) fn is_shared_service(catalog: &Catalog) -> bool {
    let names = catalog.tools.iter().filter_map(|tool| tool.get_str("name"));
    let names: Vec<_> = names.map(|name| words_of(&name)).collect();

    let drives_a_screen = names.iter().any(|name| mentions(name, SCREEN_ACTIONS));
    let changes_team_things = names.iter().any(|name| {
        let is_change = effect_of_words(name).is_some_and(|effect| effect != Effect::Read);
        is_change && mentions(name, TEAM_THINGS)
    });
    changes_team_things && !drives_a_screen
}

/// The tool's likely effect.
pub(in crate::draft) fn effect(tool: &Json, arguments: &[Argument], is_shared: bool) -> Effect {
    let name = words_of(&tool.get_str("name").unwrap_or_default());
    let sentence = first_sentence(&tool.get_str("description").unwrap_or_default());

    let needs_an_output = arguments.iter().any(|one| one.is_output && one.is_required);
    match weigh(&name, &sentence, tool) {
        Effect::Read if needs_an_output => Effect::Write,
        Effect::Write => effect_of_change(&name, arguments, is_shared),
        effect => effect,
    }
}

/// The effect of a name's verb, if it has one.
pub(super) fn effect_of_words(words: &[String]) -> Option<Effect> {
    Some(suggested_by_name(words)?.effect)
}

/// Settles between the name, the description and the annotations. It takes two of them to turn a
/// change into a read, and one firm word to turn a read into a change.
fn weigh(name: &[String], sentence: &[String], tool: &Json) -> Effect {
    let described = suggested_by_sentence(sentence);
    let is_described_as_read = described.is_some_and(|one| one.effect == Effect::Read);
    let firm_change = described.filter(|one| one.is_firm && one.effect != Effect::Read);
    let read_only_hint = hint(tool, "readOnlyHint");

    let Some(named) = suggested_by_name(name) else {
        return match (described, read_only_hint) {
            (_, Some(true)) if firm_change.is_none() => Effect::Read,
            (Some(change), _) if !is_described_as_read => change.effect,
            // A verb further on may be about anything, as in "Flag it as read".
            (Some(_), None) if opens_with_verb(sentence) => Effect::Read,
            (_, None) if ends_in_information(name) => Effect::Read,
            _ => Effect::Write,
        };
    };

    match named.effect {
        Effect::Read if read_only_hint == Some(true) => Effect::Read,
        Effect::Read => match firm_change {
            Some(change) => change.effect,
            None if read_only_hint == Some(false) && !is_described_as_read => Effect::Write,
            None => Effect::Read,
        },
        _ if is_described_as_read && read_only_hint == Some(true) => Effect::Read,
        // The name's seeming verb is then a noun, as in `build_status` or `post_search`.
        _ if !named.is_firm && is_described_as_read && ends_as_a_read(name) => Effect::Read,
        Effect::Write | Effect::Execute => match firm_change {
            Some(change) if is_grave(change.effect) => change.effect,
            None if mentions(name, PRODUCERS) && read_only_hint == Some(true) => Effect::Read,
            _ => named.effect,
        },
        grave => grave,
    }
}

/// What a change amounts to depends on what is changed, and on who sees that.
fn effect_of_change(name: &[String], arguments: &[Argument], is_shared: bool) -> Effect {
    let has_addressee = arguments.iter().any(|argument| {
        let words = words_of(&argument.name);
        mentions(&words, ADDRESSEES)
    });
    let makes_it = mentions(name, "create add make schedule");

    if mentions(name, PRIVATE_THINGS) {
        Effect::Write
    } else if makes_it && mentions(name, PAYMENTS) {
        Effect::Pay
    } else if has_addressee || (makes_it && mentions(name, MESSAGES)) {
        Effect::Send
    } else if is_shared || mentions(name, PUBLIC_THINGS) {
        Effect::Publish
    } else {
        Effect::Write
    }
}

/// Each clause has one verb, and the gravest of those decides. So `delete` counts in
/// `find_and_delete`, while `post` does not in `get_post`.
fn suggested_by_name(words: &[String]) -> Option<Suggestion> {
    let clauses = words.split(|word| word == "and" || word == "or");

    let suggestions = clauses.filter_map(|clause| {
        let firm = clause.iter().find_map(|word| firm_verb(word, is_among));
        firm.or_else(|| clause.iter().find_map(|word| weak_verb(word, is_among)))
    });
    suggestions.max_by_key(|suggestion| gravity(suggestion.effect))
}

/// A sentence's first verb decides, together with any that is joined to it, as in "List, add or
/// remove" and "Check the task and mark it".
fn suggested_by_sentence(words: &[String]) -> Option<Suggestion> {
    let mut opening = words.iter().take(MAX_WORDS_BEFORE_VERB);
    let start = opening.position(|word| verb_in_prose(word).is_some())?;
    let first = &words[start];

    let mut gravest = verb_in_prose(first)?;
    let mut is_joined = true;
    for word in &words[start + 1..] {
        // In "Get files and edits", the last word is a noun.
        let agrees = word.ends_with('s') == first.ends_with('s');
        let next = firm_verb(word, is_form_among).filter(|_| is_joined && agrees);
        if let Some(next) = next
            && gravity(next.effect) > gravity(gravest.effect)
        {
            gravest = next;
        }

        is_joined = word == "and" || word == "or" || (is_joined && verb_in_prose(word).is_some());
    }
    Some(gravest)
}

fn opens_with_verb(sentence: &[String]) -> bool {
    let first = sentence.iter().find(|word| !is_among(word, PREAMBLE));
    first.is_some_and(|word| verb_in_prose(word).is_some())
}

fn verb_in_prose(word: &str) -> Option<Suggestion> {
    firm_verb(word, is_form_among).or_else(|| weak_verb(word, is_form_among))
}

fn firm_verb(word: &str, is_listed: fn(&str, &str) -> bool) -> Option<Suggestion> {
    let (effect, _) = VERBS.iter().find(|(_, verbs)| is_listed(word, verbs))?;

    Some(Suggestion {
        effect: *effect,
        is_firm: true,
    })
}

fn weak_verb(word: &str, is_listed: fn(&str, &str) -> bool) -> Option<Suggestion> {
    let mut lists = VERBS_OR_NOUNS.iter();
    let (effect, _) = lists.find(|(_, verbs)| is_listed(word, verbs))?;

    Some(Suggestion {
        effect: *effect,
        is_firm: false,
    })
}

fn ends_in_information(name: &[String]) -> bool {
    name.last()
        .is_some_and(|word| is_form_among(word, INFORMATION))
}

fn ends_as_a_read(name: &[String]) -> bool {
    let last_verb = name.last().and_then(|word| weak_verb(word, is_among));
    ends_in_information(name) || last_verb.is_some_and(|verb| verb.effect == Effect::Read)
}

fn hint(tool: &Json, name: &str) -> Option<bool> {
    tool.get("annotations")?.get(name)?.as_bool()
}

/// Whether no standing yes can cover the effect.
pub(super) fn is_grave(effect: Effect) -> bool {
    gravity(effect) > gravity(Effect::Execute)
}

fn gravity(effect: Effect) -> u8 {
    match effect {
        Effect::Read => 0,
        Effect::Write => 1,
        Effect::Execute => 2,
        Effect::Send => 3,
        Effect::Publish => 4,
        Effect::Delete => 5,
        Effect::Pay => 6,
    }
}
