//! Splitting names and sentences into words.

/// Splits snake_case, kebab-case, camelCase and prose into lower-case words.
pub(in crate::draft) fn words_of(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in text.chars() {
        if character.is_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        follows_lower_case = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }

    spaced
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// The words of a description's first sentence. Later ones tend to be about other tools.
pub(super) fn first_sentence(description: &str) -> Vec<String> {
    let text = description.trim_start();
    let ends = [". ", ".\n", "\n\n"].map(|stop| text.find(stop));

    let end = ends.into_iter().flatten().min().unwrap_or(text.len());
    words_of(&text[..end])
}

/// Whether a list, which is separated by spaces, has the word.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether the list has the word, or has it without the ending of a plural or of "it does".
pub(super) fn is_form_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| is_form_of(word, listed))
}

/// Whether the list has any of the words, in any form.
pub(super) fn mentions(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_form_among(word, list))
}

fn is_form_of(word: &str, stem: &str) -> bool {
    if let Some(ending) = word.strip_prefix(stem) {
        return matches!(ending, "" | "s" | "es");
    }

    let before_y = stem.strip_suffix('y');
    before_y.is_some() && before_y == word.strip_suffix("ies")
}
