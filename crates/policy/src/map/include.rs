//! Rules, from a map file and from the Claude Code settings that it includes.

use std::path::Path;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;

use super::file::{MapFile, RuleFile};
use super::reader::Reader;
use super::source::{Lines, without_mark};
use super::{Level, MapError, Origin};
use crate::Verdict;
use crate::rules::{Anchors, Rule, Written};

impl Reader<'_> {
    pub(super) fn rules(&self, file: &MapFile, project: &Path) -> Vec<Rule> {
        let folder = self.source.folder();
        // No agent works in the folder of the managed or the user's map, so their patterns start from the project.
        let is_apart = self.source.level == Level::Managed || folder == self.dirs.byleave_home;
        let working = if is_apart { project } else { folder };
        let anchors = Anchors {
            home: &self.dirs.home,
            slash: folder,
            working,
            cwd: &self.dirs.cwd,
            included: false,
        };
        let permissions = &file.permissions;
        let lists = [
            (Verdict::Deny, &permissions.deny),
            (Verdict::Ask, &permissions.ask),
            (Verdict::Allow, &permissions.allow),
        ];
        let mut rules = Vec::new();
        for (verdict, list) in lists {
            let written = list.iter().map(|at| match &at.value {
                RuleFile::Plain(text) => Written {
                    text,
                    when: None,
                    origin: self.origin(at),
                },
                RuleFile::Conditional(it) => Written {
                    text: &it.tool,
                    when: it.when.as_deref(),
                    origin: self.origin(at),
                },
            });
            rules.extend(Rule::read_list(
                verdict,
                written,
                self.rank,
                &anchors,
                &mut self.errors.borrow_mut(),
            ));
        }
        for at in &file.include {
            let path = self.path(&at.value);
            let Some(text) = self.source.includes.get(&path) else {
                self.error(
                    at,
                    format!("cannot read {}", path.display()),
                    "create it, or remove it from `include`",
                );
                continue;
            };
            let anchors = Anchors {
                slash: self.settings_root(&path),
                included: true,
                ..anchors
            };
            match self.included_rules(&path, without_mark(text), &anchors) {
                Ok(included) => rules.extend(included),
                Err(error) => self.errors.borrow_mut().push(error),
            }
        }
        rules
    }

    /// What `/p` starts from: the project for a file in its `.claude`, and otherwise the file's folder.
    fn settings_root<'a>(&self, settings: &'a Path) -> &'a Path {
        let folder = settings.parent().unwrap_or(settings);
        folder
            .parent()
            .filter(|&above| folder.ends_with(".claude") && above != self.dirs.home)
            .unwrap_or(folder)
    }

    fn included_rules(
        &self,
        path: &Path,
        text: &str,
        anchors: &Anchors,
    ) -> Result<Vec<Rule>, MapError> {
        let lines = Lines::new(path, text);
        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default())
            .map_err(|error| {
                let advice = "this is not JSON: look for a missing quote, bracket or comma";
                MapError::new(
                    &lines.origin(error.range().start),
                    error.kind().to_string(),
                    advice,
                )
            })?;
        let misshapen = |value: &Value| {
            let advice = r#"write { "permissions": { "deny": ["Bash(aws *)"] } }"#;
            MapError::new(
                &lines.origin(value.start()),
                "this does not have the shape of a settings file",
                advice,
            )
        };
        let mut rules = Vec::new();
        let roots: Vec<&Value> = parsed.value.iter().collect();
        let permissions = members(&roots, "permissions").map_err(misshapen)?;
        for verdict in [Verdict::Deny, Verdict::Ask, Verdict::Allow] {
            for list in members(&permissions, verdict.as_str()).map_err(misshapen)? {
                let entries = list
                    .as_array()
                    .ok_or_else(|| misshapen(list))?
                    .elements
                    .iter()
                    .map(|entry| {
                        let origin: Origin = lines.origin(entry.start());
                        Ok(Written {
                            text: &entry.as_string_lit().ok_or_else(|| misshapen(entry))?.value,
                            when: None,
                            origin,
                        })
                    });
                let entries = entries.collect::<Result<Vec<_>, MapError>>()?;
                rules.extend(Rule::read_list(
                    verdict,
                    entries,
                    self.rank,
                    anchors,
                    &mut self.errors.borrow_mut(),
                ));
            }
        }
        Ok(rules)
    }
}

/// The values under a key of these objects. A key given twice counts twice, so that no rule is lost.
fn members<'a, 'text>(
    objects: &[&'a Value<'text>],
    key: &str,
) -> Result<Vec<&'a Value<'text>>, &'a Value<'text>> {
    let mut values = Vec::new();
    for &object in objects {
        let properties = object.as_object().ok_or(object)?.properties.iter();
        values.extend(
            properties
                .filter(|property| property.name.as_str() == key)
                .map(|property| &property.value),
        );
    }
    Ok(values)
}
