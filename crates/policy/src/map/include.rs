//! Gathers the rules of a map file, and of the Claude Code settings that it includes.

use std::path::Path;
use std::sync::Arc;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;

use super::file::{MapFile, RuleFile};
use super::reader::Reader;
use super::source::{Lines, without_mark};
use super::values::Spanned;
use super::{Level, MapError};
use crate::Verdict;
use crate::rules::{Anchors, Rule, RuleEntry, RuleFileContext};

impl Reader<'_> {
    /// The file's own rules, and then those of each file that it includes.
    pub(super) fn rules(&self, file: &MapFile, project: &Path) -> Vec<Rule> {
        let context = RuleFileContext {
            rank: self.rank,
            included: false,
            anchors: Arc::new(self.anchors(project)),
        };
        let lists = [
            (Verdict::Deny, &file.permissions.deny),
            (Verdict::Ask, &file.permissions.ask),
            (Verdict::Allow, &file.permissions.allow),
        ];

        let mut rules = Vec::new();
        for (verdict, list) in lists {
            let entries = list.iter().map(|entry| self.rule_entry(entry)).collect();
            rules.extend(context.read_list(verdict, entries, &mut self.errors.borrow_mut()));
        }

        for include in &file.include {
            match self.included_rules(include, &context.anchors) {
                Ok(included) => rules.extend(included),
                Err(error) => self.errors.borrow_mut().push(error),
            }
        }
        rules
    }

    pub(super) fn anchors(&self, project: &Path) -> Anchors {
        let folder = self.source.folder();

        // No agent works in the folder of the managed or the user's map, so their relative
        // patterns start from the project instead.
        let is_outside_projects =
            self.source.level == Level::Managed || folder == self.dirs.byleave_home;
        let project = if is_outside_projects { project } else { folder };

        Anchors {
            home: self.dirs.home.clone(),
            slash_root: folder.into(),
            project: project.into(),
            cwd: self.dirs.cwd.clone(),
        }
    }

    fn rule_entry<'a>(&self, entry: &'a Spanned<RuleFile>) -> RuleEntry<'a> {
        let (text, when) = match &entry.value {
            RuleFile::Plain(text) => (text, None),
            RuleFile::Conditional(rule) => (&rule.tool, rule.when.as_deref()),
        };

        RuleEntry {
            text,
            when,
            origin: self.origin(entry),
        }
    }

    fn included_rules(
        &self,
        include: &Spanned<String>,
        anchors: &Anchors,
    ) -> Result<Vec<Rule>, MapError> {
        let path = self.path(&include.value);
        let Some(text) = self.source.includes.get(&path) else {
            let cause = format!("cannot read {}", path.display());
            let advice = "create it, or remove it from `include`";
            return Err(MapError::new(&self.origin(include), cause, advice));
        };

        let text = without_mark(text);
        let lines = Lines::new(&path, text);
        let document = parse_settings(text, &lines)?;
        let permissions = members(document.iter(), "permissions", &lines)?;

        let context = RuleFileContext {
            rank: self.rank,
            included: true,
            anchors: Arc::new(Anchors {
                slash_root: self.settings_root(&path).into(),
                ..anchors.clone()
            }),
        };

        let mut rules = Vec::new();
        for verdict in [Verdict::Deny, Verdict::Ask, Verdict::Allow] {
            for list in members(permissions.iter().copied(), verdict.as_str(), &lines)? {
                let entries = settings_entries(list, &lines)?;
                rules.extend(context.read_list(verdict, entries, &mut self.errors.borrow_mut()));
            }
        }
        Ok(rules)
    }

    /// Where `/p` starts in a settings file: at the project for a file in a project's `.claude`,
    /// and otherwise at the file's own folder.
    fn settings_root<'a>(&self, settings: &'a Path) -> &'a Path {
        let folder = settings.parent().unwrap_or(settings);

        match folder.parent() {
            Some(project) if folder.ends_with(".claude") && project != self.dirs.home => project,
            _ => folder,
        }
    }
}

/// The document's value, or `None` for an empty file.
fn parse_settings<'a>(text: &'a str, lines: &Lines) -> Result<Option<Value<'a>>, MapError> {
    match jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()) {
        Ok(parsed) => Ok(parsed.value),
        Err(error) => {
            let origin = lines.origin(error.range().start);
            let advice = "this is not JSON: look for a missing quote, bracket or comma";
            Err(MapError::new(&origin, error.kind().to_string(), advice))
        }
    }
}

/// The values under one key of these objects. A key that is given twice counts twice, so that no
/// rule is lost.
fn members<'a, 'text>(
    objects: impl Iterator<Item = &'a Value<'text>>,
    key: &str,
    lines: &Lines,
) -> Result<Vec<&'a Value<'text>>, MapError> {
    let mut values = Vec::new();

    for value in objects {
        let object = value.as_object().ok_or_else(|| misshapen(value, lines))?;
        for property in &object.properties {
            if property.name.as_str() == key {
                values.push(&property.value);
            }
        }
    }
    Ok(values)
}

fn settings_entries<'a>(list: &'a Value, lines: &Lines) -> Result<Vec<RuleEntry<'a>>, MapError> {
    let array = list.as_array().ok_or_else(|| misshapen(list, lines))?;

    let mut entries = Vec::new();
    for element in &array.elements {
        let Some(string) = element.as_string_lit() else {
            return Err(misshapen(element, lines));
        };
        entries.push(RuleEntry {
            text: &string.value,
            when: None,
            origin: lines.origin(element.start()),
        });
    }
    Ok(entries)
}

fn misshapen(value: &Value, lines: &Lines) -> MapError {
    MapError::new(
        &lines.origin(value.start()),
        "this does not have the shape of a settings file",
        r#"write { "permissions": { "deny": ["Bash(aws *)"] } }"#,
    )
}
