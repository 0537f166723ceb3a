//! The types of a record's fields, as the files state them or as their values show them.

use feedrail::formats::{ColumnHeader, ColumnType};
use indexmap::IndexMap;

use crate::cells::Spelling;
use crate::failure::wrong_call;
use crate::media::Medium;
use crate::value::Value;
use crate::words::listed;

/// An object inside a record is a map, and no struct, if it has more names than this.
pub const MOST_FIELDS: usize = 256;

#[derive(Default)]
pub struct Shape {
    pub kind: Kind,
    /// How many values that are not null have been seen, and in how many places that could have one.
    seen: u64,
    places: u64,
    /// How many of them were images, and how many sound.
    media: [u64; 2],
    /// The names that a label's numbers stand for.
    pub classes: Vec<String>,
    /// For a column of cells: how they are spelled, unless they are just text.
    pub spelling: Option<Spelling>,
}

#[derive(Default)]
pub enum Kind {
    /// Only nulls have been seen.
    #[default]
    Unknown,
    Bool,
    /// It has the name of the type in Rust.
    Number(&'static str),
    Decimal,
    Time,
    Text,
    Bytes,
    List(Box<Shape>),
    Record(IndexMap<String, Shape>),
    /// Values of several kinds, or maps.
    Any,
}

impl Kind {
    /// Widens this to hold a kind that has no parts.
    fn widen(&mut self, other: Self) {
        use Kind::*;
        *self = match (std::mem::take(self), other) {
            (Unknown, other) => other,
            (Number(ours), Number(theirs)) if ours == theirs => Number(ours),
            (Number(ours), Number(theirs)) => match [ours, theirs] {
                both if both.iter().any(|name| name.starts_with('f')) => Number("f64"),
                both if both.contains(&"u64") => Number("u64"),
                _ => Number("i64"),
            },
            (Text | Bytes, Bytes) | (Bytes, Text) => Bytes,
            (ours, other) if std::mem::discriminant(&ours) == std::mem::discriminant(&other) => {
                ours
            }
            _ => Any,
        };
    }

    fn items(&mut self) -> Option<&mut Shape> {
        self.widen(Self::List(Box::default()));
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    fn fields(&mut self) -> Option<&mut IndexMap<String, Shape>> {
        self.widen(Self::Record(IndexMap::new()));
        match self {
            Self::Record(fields) => Some(fields),
            _ => None,
        }
    }
}

impl Shape {
    /// Takes in what a file says of its columns.
    pub fn state_columns(&mut self, columns: &[ColumnHeader]) {
        for column in columns {
            self.state_field(&column.name, &column.kind, column.nulls > Some(0));
        }
    }

    fn state_field(&mut self, name: &str, stated: &ColumnType, has_nulls: bool) {
        if let Some(fields) = self.kind.fields() {
            let field = fields.entry(name.to_owned()).or_default();
            field.state(stated);
            field.places += u64::from(has_nulls);
        }
    }

    fn state(&mut self, stated: &ColumnType) {
        let kind = match stated {
            ColumnType::List(item) => {
                return self.kind.items().map_or((), |items| items.state(item));
            }
            ColumnType::Struct(stated) => {
                return stated
                    .iter()
                    .for_each(|(name, stated)| self.state_field(name, stated, false));
            }
            ColumnType::Bool => Kind::Bool,
            ColumnType::Number(name) => Kind::Number(name),
            ColumnType::Decimal => Kind::Decimal,
            ColumnType::Time => Kind::Time,
            ColumnType::Text => Kind::Text,
            ColumnType::Bytes => Kind::Bytes,
            _ => Kind::Any,
        };
        self.kind.widen(kind);
    }

    /// Takes in a value of the field `name`, which is empty for a whole record.
    pub fn observe(&mut self, name: &str, value: &Value) {
        self.places += 1;
        if matches!(value, Value::Null) {
            return;
        }
        self.seen += 1;
        let medium = match (value, value.as_file()) {
            (_, Some((bytes, path))) => Medium::of(path, bytes.unwrap_or_default()),
            (Value::Bytes(bytes), _) => Medium::of(name, bytes),
            _ => None,
        };
        if let Some(medium) = medium {
            self.media[medium as usize] += 1;
        }
        match (value, &self.kind) {
            (Value::List(values), _) => {
                if let Some(items) = self.kind.items() {
                    values.iter().for_each(|value| items.observe(name, value));
                }
            }
            (Value::Record(values), _) => self.observe_fields(values, name.is_empty()),
            // A reader gives these as the widest type of their kind.
            (Value::Whole(_), Kind::Number(_) | Kind::Time) | (Value::Text(_), Kind::Decimal) => {}
            (Value::Float(_), Kind::Number("f16" | "f32")) => {}
            (Value::Bool(_), _) => self.kind.widen(Kind::Bool),
            (Value::Whole(_), _) => self.kind.widen(Kind::Number("i64")),
            (Value::Large(_), _) => self.kind.widen(Kind::Number("u64")),
            (Value::Float(_), _) => self.kind.widen(Kind::Number("f64")),
            (Value::Text(_), _) => self.kind.widen(Kind::Text),
            _ => self.kind.widen(Kind::Bytes),
        }
    }

    fn observe_fields(&mut self, values: &[(String, Value)], is_outermost: bool) {
        let Some(fields) = self.kind.fields() else {
            return;
        };
        for (name, value) in values {
            let shown = if name.is_empty() { " " } else { name };
            fields
                .entry(name.clone())
                .or_default()
                .observe(shown, value);
        }
        if fields.len() > MOST_FIELDS && !is_outermost {
            self.kind = Kind::Any;
        }
    }

    /// Visits this and each shape within it, with the fields that lead there.
    pub fn walk(&mut self, path: &mut Vec<String>, visit: &mut impl FnMut(&[String], &mut Self)) {
        visit(path, self);
        match &mut self.kind {
            Kind::List(items) => items.walk(path, visit),
            Kind::Record(fields) => {
                for (name, field) in fields {
                    path.push(name.clone());
                    field.walk(path, visit);
                    path.pop();
                }
            }
            _ => {}
        }
    }

    /// Counts a field that a record lacks as a null. Call it after the last value.
    pub fn count_absences(&mut self) {
        self.walk(&mut Vec::new(), &mut |_, shape| {
            if let Kind::Record(fields) = &mut shape.kind {
                (fields.values_mut()).for_each(|field| field.places = field.places.max(shape.seen));
            }
        });
    }

    pub fn has_nulls(&self) -> bool {
        self.seen < self.places
    }

    /// What most of the values are files of.
    pub fn medium(&self) -> Option<Medium> {
        let is_most = |medium: &Medium| 2 * self.media[*medium as usize] > self.seen;
        [Medium::Image, Medium::Sound].into_iter().find(is_most)
    }

    /// Whether so many values have been seen, and none was a file, that the next is hardly one.
    pub fn has_no_media(&self) -> bool {
        self.seen >= 100 && self.media == [0, 0]
    }

    /// Whether it has bytes at any depth.
    pub fn has_bytes(&self) -> bool {
        match &self.kind {
            Kind::List(items) => items.has_bytes(),
            Kind::Record(fields) => fields.values().any(Self::has_bytes),
            kind => matches!(kind, Kind::Bytes),
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = (&String, &Self)> {
        let fields = match &self.kind {
            Kind::Record(fields) => Some(fields),
            _ => None,
        };
        fields.into_iter().flatten()
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        match &self.kind {
            Kind::Record(fields) => fields.get(name),
            _ => None,
        }
    }

    /// The same, but quicker if the field is at this `index`, as it is in most records.
    pub fn field_near(&self, name: &str, index: usize) -> Option<&Self> {
        match &self.kind {
            Kind::Record(fields) => match fields.get_index(index) {
                Some((known, field)) if known == name => Some(field),
                _ => fields.get(name),
            },
            _ => None,
        }
    }

    /// Finds a field in any case, by its name or by a path such as `meta.title`.
    pub fn find(&self, wanted: &str) -> Option<(Vec<String>, &Self)> {
        let named = |wanted: &str| {
            let exact = self.fields().find(|(name, _)| *name == wanted);
            exact.or_else(|| {
                self.fields()
                    .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
            })
        };
        if let Some((name, field)) = named(wanted) {
            return Some((vec![name.clone()], field));
        }
        wanted.match_indices('.').find_map(|(dot, _)| {
            let (name, outer) = named(&wanted[..dot])?;
            let (mut path, field) = outer.find(&wanted[dot + 1..])?;
            path.insert(0, name.clone());
            Some((path, field))
        })
    }

    /// The error for a field that a flag names, and that these records do not have.
    pub fn lacks(&self, field: &str) -> feedrail::Error {
        wrong_call(format!(
            "there is no field {field:?}; {}",
            self.list_fields()
        ))
    }

    pub fn list_fields(&self) -> String {
        match listed(self.fields().map(|(name, _)| format!("{name:?}"))) {
            none if none.is_empty() => "the records have no fields".to_owned(),
            names => format!("the records have {names}"),
        }
    }

    /// Such as `list of f32`.
    pub fn in_words(&self) -> String {
        match (&self.kind, self.medium()) {
            (_, Some(Medium::Image)) => "image",
            (_, Some(Medium::Sound)) => "sound",
            (Kind::List(items), _) => return format!("list of {}", items.in_words()),
            (Kind::Record(fields), _) => {
                let fields = fields
                    .iter()
                    .map(|(name, it)| format!("{name}: {}", it.in_words()));
                return format!("{{{}}}", Vec::from_iter(fields).join(", "));
            }
            (Kind::Unknown, _) => "null",
            (Kind::Bool, _) => "bool",
            (Kind::Number(name), _) => name,
            (Kind::Decimal, _) => "decimal",
            (Kind::Time, _) => "time",
            (Kind::Text, _) => "text",
            (Kind::Bytes, _) => "bytes",
            (Kind::Any, _) => "any",
        }
        .to_owned()
    }
}
