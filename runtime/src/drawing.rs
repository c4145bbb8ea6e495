//! The lines that show some tables: one for each column of a curve, and for each setting of a sweep.

use indexmap::IndexMap;
use itertools::Itertools;

use crate::{
    error::Error,
    io::{
        columns::{TIMES, setting},
        table::Table,
    },
};

/// More columns than this cannot be told apart.
const MAX_COLUMNS: usize = 200;
/// Outputs that span this ratio are drawn on a logarithmic axis.
const LOGARITHMIC_SPAN: f64 = 30.0;

/// Whether some values suit a logarithmic axis. One that has decayed to the tolerance may reach zero, or dip below.
pub fn suits_log_scale(values: impl Iterator<Item = f64>) -> bool {
    let (mut least, mut least_positive, mut most) = (f64::INFINITY, f64::INFINITY, 0.0_f64);
    for value in values {
        (least, most) = (least.min(value), most.max(value));
        least_positive = if value > 0.0 { least_positive.min(value) } else { least_positive };
    }
    let negligible = 1e-6 * most;
    if least > 0.0 { most > LOGARITHMIC_SPAN * least } else { least > -negligible && least_positive < negligible }
}

/// The columns to draw, as far as they were named.
#[derive(Default)]
pub struct Request {
    /// The horizontal one.
    pub x: Option<String>,
    /// Columns, or tensors for all their components.
    pub y: Vec<String>,
}

/// One column of one point of one table.
pub struct Line {
    /// Its file and its point of a sweep, where there are several.
    origin: String,
    column: String,
    /// Each x and y.
    pub points: Vec<(f64, f64)>,
    /// The standard error of each.
    pub errors: Option<Vec<f64>>,
    /// The spread between runs of each, unless it has errors.
    pub deviations: Option<Vec<f64>>,
}

/// What is on one set of axes.
pub struct Drawing {
    /// The horizontal column.
    pub x: String,
    lines: Vec<Line>,
}

/// The numbers of the rows, by their values in the columns `keys`.
fn groups(table: &Table, keys: &[&String], rows: usize) -> Result<IndexMap<String, Vec<usize>>, Error> {
    let cells: Vec<_> = keys.iter().map(|key| table.texts(key)).try_collect()?;
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for row in 0..rows {
        let shown = |(key, cells): (&&String, &Vec<&str>)| setting(key, cells[row]);
        groups.entry(keys.iter().zip(&cells).map(shown).join(" ")).or_default().push(row);
    }
    Ok(groups)
}

/// `alpha`, unless each point of a sweep has one row: then what was swept over the most numbers, and the seed last.
fn default_x(table: &Table) -> Result<String, Error> {
    if table.texts(TIMES[0]).is_err() && table.texts(TIMES[1]).is_ok() {
        return Ok(TIMES[1].to_owned());
    }
    let (keys, rows) = (table.swept().unwrap_or_default().iter().collect_vec(), table.texts("alpha")?.len());
    let has_curves = groups(table, &keys, rows)?.len() < rows;
    let numeric = keys.into_iter().filter(|key| !has_curves && table.columns(&[key]).is_ok());
    let rank = |key: &&String| (*key != "seed", table.texts(key).map_or(0, |cells| cells.iter().unique().count()));
    Ok(numeric.rev().max_by_key(rank).map_or("alpha", String::as_str).to_owned())
}

/// The first result. Where a sweep's points end at different times, that is the time.
fn default_y<'t>(table: &'t Table, x: &str) -> Option<&'t str> {
    let keys = table.swept().unwrap_or_default();
    if keys.iter().any(|key| key == x) {
        let ends = table.texts("alpha").ok()?.into_iter().zip(table.texts("failure").ok()?);
        let is_last_only = default_x(table).is_ok_and(|column| column != "alpha");
        if is_last_only && !ends.filter(|(_, failure)| failure.is_empty()).map(|(alpha, _)| alpha).all_equal() {
            return Some("alpha");
        }
    }
    let is_result = |name: &&String| {
        let is_flag = *name == "stopped"
            && (table.swept().is_some() || table.names().get(1).is_some_and(|own| own == "run"))
            || *name == "run" && table.names().get(1) == Some(name) && table.names().len() > 2;
        let time = TIMES[usize::from(table.texts(TIMES[0]).is_err())];
        !(name.is_empty()
            || is_flag
            || keys.contains(name)
            || [x, time].iter().any(|axis| name.eq_ignore_ascii_case(axis)))
    };
    table.names().iter().find(is_result).map(String::as_str)
}

/// The columns that were asked for, with a tensor's name standing for its components.
fn wanted_columns<'t>(table: &'t Table, asked: &'t [String]) -> Vec<&'t str> {
    let names = || table.names().iter().map(String::as_str);
    let is_component =
        |marks: &str| marks.split('_').all(|mark| ["diag", "off"].contains(&mark) || mark.parse::<usize>().is_ok());
    let expand = |wanted: &'t String| {
        let components: Vec<_> =
            names().filter(|name| name.strip_prefix(&format!("{wanted}_")).is_some_and(is_component)).collect();
        if components.is_empty() || table.names().contains(wanted) { vec![wanted.as_str()] } else { components }
    };
    asked.iter().flat_map(expand).collect()
}

impl Drawing {
    /// Each table has a label, which may be empty.
    pub fn of(tables: &[(String, Table)], request: &Request) -> Result<Self, Error> {
        let x = request.x.clone().map_or_else(|| default_x(&tables[0].1), Ok)?;
        let (mut lines, mut count) = (Vec::new(), 0);
        for (label, table) in tables {
            let wanted = if request.y.is_empty() {
                Vec::from_iter(default_y(table, &x))
            } else {
                wanted_columns(table, &request.y)
            };
            count += wanted.len();
            if count > MAX_COLUMNS {
                return Err(Error::Setting(format!(
                    "a plot has at most {MAX_COLUMNS} lines; name single columns to draw"
                )));
            }
            let columns = table.columns_with_gaps(&[vec![x.as_str()], wanted.clone()].concat())?;
            let mut keys = table.swept().unwrap_or_default().iter().filter(|key| **key != x).collect_vec();
            let alpha = "alpha".to_owned();
            if table.swept().is_some_and(|swept| swept.contains(&x)) && default_x(table)? == alpha {
                keys.push(&alpha);
            }
            for (setting, rows) in groups(table, &keys, columns[0].len())? {
                for (&name, column) in wanted.iter().zip(&columns[1..]) {
                    let beside = |ending: &str| {
                        let column = table.names().iter().find(|other| other.strip_suffix(ending) == Some(name));
                        let column = column.map(|own| table.columns_with_gaps(&[own])).transpose()?;
                        Ok::<_, Error>(column.map(|only| rows.iter().map(|&row| only[0][row]).collect()))
                    };
                    let errors = beside("_se")?;
                    lines.push(Line {
                        origin: [label, &setting].into_iter().filter(|part| !part.is_empty()).join(": "),
                        column: name.to_owned(),
                        points: rows.iter().map(|&row| (columns[0][row], column[row])).collect(),
                        deviations: if errors.is_none() { beside("_sd")? } else { None },
                        errors,
                    });
                }
            }
        }
        Ok(Self { x, lines })
    }

    /// Whether the values suit a logarithmic axis.
    pub fn suits_log_scale(&self) -> bool {
        suits_log_scale(self.lines.iter().flat_map(|line| &line.points).map(|point| point.1))
    }

    /// The column that all lines show, if they show one.
    pub fn y(&self) -> Option<&str> {
        self.lines.iter().map(|line| line.column.as_str()).all_equal_value().ok()
    }

    /// The lines, each with what a legend says of it.
    pub fn labelled(&self) -> impl Iterator<Item = (String, &Line)> {
        let is_one_column = self.y().is_some();
        self.lines.iter().map(move |line @ Line { origin, column, .. }| match is_one_column {
            _ if origin.is_empty() => (column.clone(), line),
            true => (origin.clone(), line),
            false => (format!("{origin}: {column}"), line),
        })
    }
}
