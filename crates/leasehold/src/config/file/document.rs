//! A file as flat properties, such as `spring.redis.cluster.nodes.0`, each with its line.
//!
//! Keys match as in Spring: case, `-` and `_` make no difference, and neither does nesting or a
//! dot. Placeholders are filled only in values that are read, so the rest of a file cannot fail.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use super::placeholders::{self, Environment, Variables};
use super::yaml::{self, Field, Node, Value};
use crate::config::{Config, parameters, validate};
use crate::error::{Error, Result};

/// No key that we read is near this long.
const MAX_KEY_BYTES: usize = 256;
const MAX_LOOKUPS: usize = 10_000;

pub(super) struct Document<'a> {
    pub path: &'a Path,
    first_line: usize,
    entries: BTreeMap<String, Entry>,
    dialect: Dialect<'a>,
    lookups: Cell<usize>,
}

#[derive(Clone, Copy)]
enum Dialect<'a> {
    Redisson(Variables<'a>),
    Spring(Environment<'a>),
}

#[derive(Clone)]
struct Entry {
    /// As the file spells it.
    name: String,
    /// Of the key, and of the value. `None` for a value from the environment.
    lines: Option<(usize, usize)>,
    tag: Option<String>,
    /// `None` for a list or a map.
    text: Option<String>,
}

impl<'a> Document<'a> {
    pub fn redisson(
        path: &'a Path,
        text: &str,
        first_line: usize,
        variables: Variables<'a>,
    ) -> Result<Self> {
        let text = placeholders::mark(text, variables);
        Self::parse(path, &text, first_line, Dialect::Redisson(variables))
    }

    pub fn spring(path: &'a Path, text: &str, environment: Environment<'a>) -> Result<Self> {
        Self::parse(path, text, 1, Dialect::Spring(environment))
    }

    fn parse(path: &'a Path, text: &str, first_line: usize, dialect: Dialect<'a>) -> Result<Self> {
        let mut document = Self {
            path,
            first_line,
            entries: BTreeMap::new(),
            dialect,
            lookups: Cell::new(0),
        };
        let fields = yaml::first_document(text).map_err(|broken| {
            Error::invalid(format!("{}: {}", document.place(broken.line), broken.cause))
        })?;
        for Field { key, line, node } in fields {
            document.insert(key, line, node);
        }
        Ok(document)
    }

    fn insert(&mut self, name: String, key_line: usize, node: Node) {
        let Node { line, tag, value } = node;
        let text = match value {
            _ if name.len() > MAX_KEY_BYTES => return,
            Value::Null if tag.is_none() => return,
            Value::Null => None,
            Value::Text(text) => Some(text),
            Value::List(items) => {
                for (index, item) in items.into_iter().enumerate() {
                    self.insert(format!("{name}[{index}]"), item.line, item);
                }
                None
            }
            Value::Map(fields) => {
                for Field { key, line, node } in fields {
                    self.insert(format!("{name}.{key}"), line, node);
                }
                None
            }
        };
        let lines = Some((key_line, line));
        let entry = Entry {
            name,
            lines,
            tag,
            text,
        };
        self.entries.insert(canonical(&entry.name), entry);
    }

    /// The property `key`, unless it is missing or null. As in Spring, a variable such as
    /// `SPRING_DATA_REDIS_HOST` overrides an `application.yml`.
    pub fn get(&self, key: &str) -> Option<Property<'_>> {
        let overridden = match self.dialect {
            Dialect::Spring(environment) if key.starts_with("spring.") => {
                placeholders::relaxed(environment, key)
            }
            _ => None,
        };
        let entry = match overridden {
            None => self.entries.get(&canonical(key))?.clone(),
            text => Entry {
                name: key.to_owned(),
                lines: None,
                tag: None,
                text,
            },
        };
        Some(Property {
            document: self,
            entry,
        })
    }

    /// Like [`get`](Self::get), but empty text counts as missing too.
    pub fn filled(&self, key: &str) -> Result<Option<Property<'_>>> {
        match self.get(key) {
            Some(property) if property.text()?.trim().is_empty() => Ok(None),
            found => Ok(found),
        }
    }

    /// The items of `key`, from a list or from comma-separated text.
    pub fn list(&self, key: &str) -> Result<Vec<(Property<'_>, String)>> {
        let properties: Vec<_> = match self.get(key).filter(|p| p.entry.text.is_some()) {
            Some(text) => vec![text],
            None => (0..)
                .map_while(|i| self.get(&format!("{key}.{i}")))
                .collect(),
        };
        let mut items = Vec::new();
        for property in properties {
            for item in split_list(&property.text()?) {
                items.push((property.clone(), item.to_owned()));
            }
        }
        Ok(items)
    }

    pub fn has_under(&self, section: &str) -> bool {
        self.under(section).next().is_some()
    }

    pub fn reject_unknown(&self, section: &str, known: &[&str]) -> Result<()> {
        let keys: Vec<_> = known
            .iter()
            .map(|k| canonical(&format!("{section}.{k}")))
            .collect();
        let unknown = self.under(section).find(|key| !keys.contains(key));
        match unknown.and_then(|key| self.get(key)) {
            Some(at) => Err(at.error(format!("unknown setting; known: {}", known.join(", ")))),
            None => Ok(()),
        }
    }

    fn under(&self, section: &str) -> impl Iterator<Item = &String> {
        let start = canonical(section) + ".";
        let keys = self.entries.range(start.clone()..).map(|(key, _)| key);
        keys.take_while(move |key| key.starts_with(&start))
    }

    /// What a placeholder stands for: in Spring, a variable or another property of the file.
    pub fn variable(&self, name: &str, depth: usize) -> Result<Option<String>, String> {
        let environment = match self.dialect {
            Dialect::Redisson(variables) => return variables(name),
            Dialect::Spring(environment) => environment,
        };
        self.lookups.set(self.lookups.get() + 1);
        if depth > placeholders::MAX_NESTING || self.lookups.get() > MAX_LOOKUPS {
            return Err(placeholders::too_deep());
        }
        if let Some(value) = placeholders::relaxed(environment, name) {
            return Ok(Some(value));
        }
        let entry = self.entries.get(&canonical(name));
        entry
            .and_then(|entry| entry.text.as_deref())
            .map(|text| placeholders::fill(text, &|name| self.variable(name, depth + 1)))
            .transpose()
    }

    pub fn error(&self, cause: &str) -> Error {
        Error::invalid(format!("{}: {cause}", self.path.display()))
    }

    fn place(&self, line: usize) -> String {
        format!("{}:{}", self.path.display(), line + self.first_line - 1)
    }
}

fn canonical(key: &str) -> String {
    key.to_ascii_lowercase()
        .replace(['-', '_', ']'], "")
        .replace('[', ".")
}

/// A variable that stands for a whole Redisson list holds it in YAML's brackets and quotes.
fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let text = text.trim();
    let bracketed = text.strip_prefix('[').and_then(|t| t.strip_suffix(']'));
    let items = bracketed.filter(|t| t.contains("://")).unwrap_or(text);
    items
        .split(',')
        .map(|item| item.trim().trim_matches(['"', '\'']))
        .filter(|item| !item.is_empty())
}

/// One value of a [`Document`]. Its errors give the place and the key, and never the value: a
/// wrong indent can fold a password into it.
#[derive(Clone)]
pub(super) struct Property<'a> {
    document: &'a Document<'a>,
    entry: Entry,
}

impl Property<'_> {
    pub fn text(&self) -> Result<String> {
        let Some(raw) = self.entry.text.as_deref() else {
            return Err(self.error("expected one value; quote one that starts with !, { or ["));
        };
        if raw.contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.error("the value is not UTF-8; save the file as UTF-8"));
        }
        let variables = |name: &str| self.document.variable(name, 0);
        match self.document.dialect {
            _ if self.entry.lines.is_none() => Ok(raw.to_owned()),
            Dialect::Redisson(_) => placeholders::fill_marks(raw, &variables),
            Dialect::Spring(_) => placeholders::fill(raw, &variables),
        }
        .map_err(|cause| self.error(cause))
    }

    /// The text of an embedded document with its placeholders unfilled, and its first line.
    pub fn embedded(&self) -> Result<(String, usize)> {
        let line = self.entry.lines.map_or(1, |(_, value)| value);
        match &self.entry.text {
            Some(text) if text.contains('\n') => Ok((text.clone(), line)),
            Some(_) => Ok((self.text()?, line)),
            None => Err(self.error("expected a block of text: put | after the colon")),
        }
    }

    pub fn parse<T>(&self, parser: impl Fn(&str) -> Result<T, &'static str>) -> Result<T> {
        parser(self.text()?.trim()).map_err(|expected| self.error(format!("must be {expected}")))
    }

    /// Sets the URL parameter `name` to this value.
    pub fn set(&self, config: Config, name: &str) -> Result<Config> {
        let config = parameters::set(config, name, &self.text()?);
        self.checked(config.map_err(|cause| self.error(cause))?)
    }

    /// Blames this property if `config`, which it has just changed, is out of range.
    pub fn checked(&self, config: Config) -> Result<Config> {
        validate::check_values(&config.settings).map_err(|cause| self.error(cause))?;
        Ok(config)
    }

    /// Milliseconds as both dialects write them, or Spring's `3s` and `PT3S`.
    pub fn duration(&self) -> Result<Duration> {
        self.parse(|text| {
            let text = text.to_ascii_lowercase();
            let text = text.trim_start_matches('+');
            match text.replace('_', "").parse() {
                Ok(millis) => Ok(Duration::from_millis(millis)),
                Err(_) => humantime::parse_duration(text.strip_prefix("pt").unwrap_or(text))
                    .map_err(|_| "milliseconds, or a duration such as 3s"),
            }
        })
    }

    /// The Java class that this object names, with a tag or with a `class` key.
    pub fn class(&self) -> Option<String> {
        let by_key = || self.document.get(&format!("{}.class", self.entry.name));
        self.entry.tag.clone().or_else(|| by_key()?.entry.text)
    }

    pub fn error(&self, cause: impl Display) -> Error {
        let place = match self.entry.lines {
            Some((line, _)) => self.document.place(line),
            None => format!("{} (from the environment)", self.document.path.display()),
        };
        Error::invalid(format!(
            "{place}: {}: {cause}",
            self.entry.name.escape_debug()
        ))
    }
}
