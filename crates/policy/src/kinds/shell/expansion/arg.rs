//! One argument of a command, after expansion.

use std::rc::Rc;

/// An argument as the program will get it, as far as that is known before the line runs.
#[derive(Clone)]
pub struct Arg {
    /// Its value, or as much of the beginning as is known.
    pub text: String,
    /// The word as it was typed. All the arguments that one word became share it.
    pub source: Rc<str>,
    /// Present when the rest of the value is known only as the line runs.
    pub dynamic: Option<Dynamic>,
    /// It is one of several names that a wildcard matches. Their order depends on the locale.
    pub is_unordered: bool,
}

/// What is known of a value that exists only when the line runs.
#[derive(Clone, Default)]
pub struct Dynamic {
    /// It may become several arguments, or none.
    pub may_split: bool,
    /// It holds a value from the environment, where secrets live.
    pub is_from_environment: bool,
}

impl Arg {
    /// An argument with exactly this value.
    pub fn literal(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            source: text.into(),
            dynamic: None,
            is_unordered: false,
        }
    }

    /// The whole value, if it is known.
    pub fn value(&self) -> Option<&str> {
        match self.dynamic {
            None => Some(&self.text),
            Some(_) => None,
        }
    }

    /// Whether it certainly has this value.
    pub fn is(&self, text: &str) -> bool {
        self.value() == Some(text)
    }

    /// Whether it certainly has one of these values.
    pub fn is_one_of(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    /// Whether some of its value is known only when the line runs.
    pub fn is_dynamic(&self) -> bool {
        self.dynamic.is_some()
    }

    /// Whether it may become several arguments, or none.
    pub fn may_split(&self) -> bool {
        matches!(&self.dynamic, Some(dynamic) if dynamic.may_split)
    }

    /// Whether it holds a value from the environment.
    pub fn is_from_environment(&self) -> bool {
        matches!(&self.dynamic, Some(dynamic) if dynamic.is_from_environment)
    }

    /// The value if it is known, and otherwise the word as it was typed.
    pub fn shown(&self) -> &str {
        self.value().unwrap_or(&self.source)
    }

    /// Shell text that expands to this argument again.
    pub fn as_shell_word(&self) -> String {
        let quoted = format!("'{}'", self.text.replace('\'', r"'\''"));

        if self.is_dynamic() {
            return quoted + "$unknown";
        }
        quoted
    }

    /// An argument that is derived from this one, such as the value in `--option=value`.
    pub fn with_text(&self, text: &str) -> Self {
        Self {
            text: text.to_owned(),
            source: Rc::clone(&self.source),
            dynamic: self.dynamic.clone(),
            is_unordered: self.is_unordered,
        }
    }
}
