//! One argument of a command, after expansion.

use std::rc::Rc;

use super::value::{Content, Dynamic, Listing, Splitting, Value};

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

    /// Whether it is the name of a commit or branch that a Git command prints.
    pub fn is_revision(&self) -> bool {
        matches!(
            &self.dynamic,
            Some(Dynamic {
                content: Content::Revision,
                ..
            })
        )
    }

    /// The listing whose paths it stands for, if it does.
    pub fn listing(&self) -> Option<(&Listing, Splitting)> {
        match &self.dynamic.as_ref()?.content {
            Content::Paths(listing, splitting) => Some((listing, *splitting)),
            Content::Anything | Content::Revision => None,
        }
    }

    /// What a variable holds once this one argument is assigned to it.
    pub fn to_value(&self) -> Value {
        match &self.dynamic {
            None => Value::Known(self.text.clone()),
            Some(dynamic) => Value::Dynamic(Dynamic {
                may_split: false,
                ..dynamic.clone()
            }),
        }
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
