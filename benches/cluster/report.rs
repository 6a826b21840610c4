//! Tables of figures, each from many samples.

use serde_json::{Map, Value, json};

/// A row's samples, by column.
type Cells = Vec<(&'static str, Vec<f64>)>;

/// Rows and columns are in the order in which they were first given a sample.
pub struct Table {
    name: &'static str,
    rows: Vec<(String, Cells)>,
}

/// The names of two or three percentiles, the median first.
pub type Percentiles = &'static [(&'static str, usize)];
pub const RANGE: Percentiles = &[("median", 50), ("least", 0), ("most", 100)];
pub const TAIL: Percentiles = &[("median", 50), ("p99", 99)];

impl Table {
    pub fn new(name: &'static str) -> Self {
        Self { name, rows: Vec::new() }
    }

    pub fn add(&mut self, row: &str, samples: impl IntoIterator<Item = (&'static str, f64)>) {
        let cells = entry(&mut self.rows, row.to_owned());
        for (column, sample) in samples {
            entry(cells, column).push(sample);
        }
    }

    pub fn print(self, percentiles: Percentiles, is_json: bool) {
        if !is_json {
            let names: Vec<_> = percentiles.iter().map(|&(name, _)| name).collect();
            println!("\n{} ({})", self.name, names.join(", "));
        }
        for (row, cells) in self.rows {
            let (mut text, mut object) =
                (format!("  {row}"), json!({ "table": self.name, "row": row }));
            for (column, mut samples) in cells {
                samples.sort_by(f64::total_cmp);
                let mut figures = Map::from_iter([("samples".into(), samples.len().into())]);
                text += &format!("\n    {column:28}");
                for &(name, percent) in percentiles {
                    let figure = samples[(samples.len() * percent / 100).min(samples.len() - 1)];
                    text += &format!("{figure:12.3}");
                    figures.insert(name.into(), ((figure * 1e3).round() / 1e3).into());
                }
                object[column] = Value::Object(figures);
            }
            println!("{}", if is_json { object.to_string() } else { text });
        }
    }
}

fn entry<K: PartialEq, V: Default>(entries: &mut Vec<(K, V)>, key: K) -> &mut V {
    match entries.iter().position(|(known, _)| *known == key) {
        Some(index) => &mut entries[index].1,
        None => &mut entries.push_mut((key, V::default())).1,
    }
}
