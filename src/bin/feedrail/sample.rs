//! Learns the shape of the records from a few of them.

use feedrail::formats::{Arrow, FileFormat, Parquet, Select};
use feedrail::{Error, Result};

use crate::cells;
use crate::data::{Data, LABEL, Source};
use crate::failure::{bad_record, hint, misplaced_field, names_call};
use crate::scan::Records;
use crate::shape::{Kind, Shape};
use crate::terminal;
use crate::value::Value;

/// A sample ends once it has this many bytes.
const MOST_BYTES: usize = 16 << 20;
/// It is taken from the starts of up to so many files, and wants so many records of each.
const MOST_FILES: usize = 8;
const LEAST_OF_A_FILE: usize = 128;
/// The names that a label usually has.
const LABELS: [&str; 7] = ["label", "cls", "class", "target", "category", "labels", "y"];

pub struct Sample {
    pub shape: Shape,
    /// The good records, as the reader gave them.
    pub records: Vec<Value>,
    /// The first bad one.
    fault: Option<Error>,
    /// Whether the format has no types, so that all its fields come as text.
    pub has_cells: bool,
    /// Whether most of the records have fields, so that one without any is bad.
    pub needs_fields: bool,
}

impl Sample {
    /// Looks at up to `len` records, from files all over the list.
    pub fn of(data: &Data, len: usize) -> Result<Self> {
        let mut sample = Self {
            shape: Shape::default(),
            records: Vec::new(),
            fault: None,
            has_cells: matches!(data.format, FileFormat::Csv | FileFormat::WebDataset),
            needs_fields: false,
        };
        let parts = spread(data, len / LEAST_OF_A_FILE);
        for part in &parts {
            sample.read(part, len / parts.len(), MOST_BYTES / parts.len())?;
        }
        // Those files may all be empty or damaged.
        if sample.records.is_empty() && data.is_stream() && parts.len() < data.files.paths().len() {
            sample.read(data, len, MOST_BYTES)?;
        }
        if let (Some(fault), [], [_, ..]) =
            (&sample.fault, &sample.records[..], &data.flags.field[..])
            && names_call(&fault.to_string(), "field")
        {
            return Err(misplaced_field(fault));
        }
        let with_fields = sample.records.iter().filter(|it| it.has_fields()).count();
        sample.needs_fields = 2 * with_fields > sample.records.len();
        if sample.needs_fields {
            sample.records.retain(Value::has_fields);
        }
        if sample.has_cells {
            sample.observe_cells(data);
        } else {
            (sample.records.iter()).for_each(|record| sample.shape.observe("", record));
        }
        sample.shape.count_absences();
        name_classes(&parts[0], &mut sample.shape);
        Ok(sample)
    }

    fn read(&mut self, data: &Data, len: usize, mut room: usize) -> Result<()> {
        // A file whose schema cannot be read fails below, and says why.
        if data.is_columnar()
            && let Ok(columns) = data.files.columns()
        {
            self.shape.state_columns(&columns);
        }
        for record in Records::of(data)?.take(len) {
            match record? {
                Ok((record, _)) => {
                    room = room.saturating_sub(record.weight());
                    self.records.push(record);
                }
                Err(bad) => drop(
                    self.fault
                        .get_or_insert_with(|| bad_record(bad.to_string())),
                ),
            }
            if room == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Fails if there is no good record.
    pub fn require_records(&mut self) -> Result<()> {
        match self.records.is_empty() {
            true => {
                Err((self.fault.take()).unwrap_or_else(|| bad_record("the data has no record")))
            }
            false => Ok(()),
        }
    }

    /// A column has the type of numbers or Booleans if all of its cells do, and else that of text.
    fn observe_cells(&mut self, data: &Data) {
        let mut columns = indexmap::IndexMap::<&str, Vec<&str>>::new();
        for record in &self.records {
            let Value::Record(fields) = record else {
                continue;
            };
            for (name, value) in fields {
                if let Value::Text(cell) = value {
                    columns.entry(name).or_default().push(cell);
                }
            }
        }
        let typed = columns
            .into_iter()
            .filter_map(|(name, cells)| Some((name, spelling_of(data, name, &cells)?)));
        let typed = indexmap::IndexMap::<_, _>::from_iter(typed);
        for record in &self.records {
            let mut record = record.clone();
            if let Value::Record(fields) = &mut record {
                for (name, value) in fields {
                    cells::convert(value, typed.get(&**name).copied());
                }
            }
            self.shape.observe("", &record);
        }
        if let Kind::Record(fields) = &mut self.shape.kind {
            for (name, field) in fields {
                field.spelling = typed.get(&**name).copied();
                if field.spelling.is_some() && matches!(field.kind, Kind::Any) {
                    field.kind = Kind::Text;
                }
            }
        }
    }

    /// The path of the field that has each record's class: the one that is `named`, or a likely one.
    pub fn label(&self, named: Option<&str>) -> Option<Vec<String>> {
        let with_classes = self.shape.fields().find(|(_, it)| !it.classes.is_empty());
        let likely = with_classes
            .map(|(name, _)| &**name)
            .into_iter()
            .chain(LABELS);
        let is_plain =
            |shape: &Shape| matches!(shape.kind, Kind::Bool | Kind::Number(_) | Kind::Text);
        let found = match named {
            Some(name) => self.shape.find(name),
            None => (likely.filter_map(|name| self.shape.find(name))).find(|(_, it)| is_plain(it)),
        };
        found.map(|(path, _)| path)
    }
}

/// Up to `most` of a stream's files, from the first to the last.
fn spread(data: &Data, most: usize) -> Vec<Data> {
    let all = data.files.paths().len();
    let count = most.clamp(1, MOST_FILES).min(all);
    let files = (0..count).map(|part| part * (all - 1) / (count - 1).max(1));
    match data.is_stream() {
        true => files.map(|file| data.slice(file..file + 1)).collect(),
        false => vec![data.clone()],
    }
}

/// How the column's cells are spelled, if they are numbers or Booleans.
fn spelling_of(data: &Data, column: &str, cells: &[&str]) -> Option<cells::Spelling> {
    let stated = data.flags.options.decimal_mark.map(char::from);
    let may_have_commas = data.format == FileFormat::Csv;
    let spelling = cells::Spelling::of(cells, stated, may_have_commas);
    let is_doubtful = match spelling {
        Some(_) => cells::may_be_grouped,
        None => cells::has_both_marks,
    };
    if !may_have_commas || !cells.iter().any(|cell| is_doubtful(cell)) {
        return spelling;
    }
    // Only the reader knows whether this file's `1,250` is 1.25 or 1250.
    let select = Select::<f64>::column(column).nulls(f64::NAN);
    let table = data.flags.options.csv::<()>(&data.files);
    let batch = table.and_then(|table| {
        table
            .tensors(cells.len(), select)?
            .blocking_next()
            .transpose()
    });
    let doubt = batch.err().map(|error| error.to_string());
    match doubt.filter(|doubt| names_call(doubt, "decimal_mark")) {
        Some(doubt) => {
            terminal::tell(
                "warning",
                &format!("the column {column:?} is taken as text: {doubt}"),
            );
            terminal::tell("hint", &hint(&doubt)?);
            None
        }
        None => spelling,
    }
}

fn name_classes(data: &Data, shape: &mut Shape) {
    type NamesOf<'a> = Box<dyn Fn(&str) -> Option<Vec<String>> + 'a>;
    let files = || data.files.clone();
    let names_of: NamesOf<'_> = match (&data.source, data.format) {
        (Source::Media(media), _) => {
            Box::new(|name| (name == LABEL).then(|| media.classes.clone()))
        }
        (_, FileFormat::Parquet) => {
            let table = Parquet::<Value>::open(files()).ok();
            Box::new(move |name| table.as_ref()?.classes(name).ok())
        }
        (_, FileFormat::Arrow) => {
            let table = Arrow::<Value>::open(files()).ok();
            Box::new(move |name| table.as_ref()?.classes(name).ok())
        }
        _ => return,
    };
    shape.walk(&mut Vec::new(), &mut |path, field| {
        if matches!(field.kind, Kind::Number(name) if !name.starts_with('f')) {
            field.classes = names_of(&path.join(".")).unwrap_or_default();
        }
    });
}
