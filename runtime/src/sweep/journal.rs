//! The finished points of a sweep, a line each, from which it goes on after an interruption.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use super::{
    lock::LockedFile,
    task::{Fields, Outcome},
};
use crate::{error::Error, io::files::write_atomically};

/// The fingerprint of the sweep, the point, and its outcome.
type Entry = (u64, String, Fields);

pub struct Journal {
    path: PathBuf,
    file: LockedFile,
    /// Tells the entries of this model with these options from any others in the file.
    fingerprint: u64,
    pub finished: HashMap<String, Outcome>,
}

/// The entries that one sweep has in a journal.
#[derive(Clone, Debug)]
pub struct Entries {
    path: PathBuf,
    fingerprint: u64,
    points: HashSet<String>,
}

impl Entries {
    /// Takes them out, and gives the number of those that are left. The file goes with the last.
    pub fn clear(&self) -> Result<usize, Error> {
        let file_error = |cause| Error::file(&self.path, format!("cannot clear it: {cause}"));
        let is_kept = |line: &&[u8]| {
            serde_json::from_slice::<Entry>(line)
                .is_ok_and(|(written_by, point, _)| written_by != self.fingerprint || !self.points.contains(&point))
        };
        let text = fs::read(&self.path).map_err(file_error)?;
        let kept: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').filter(is_kept).collect();
        if kept.is_empty() {
            fs::remove_file(&self.path).map_err(file_error)?;
        } else {
            write_atomically(&self.path, |file| file.write_all(&kept.concat()))?;
        }
        Ok(kept.len())
    }
}

impl Journal {
    pub fn open(path: &Path, fingerprint: u64) -> Result<Self, Error> {
        let file_error = |cause| Error::file(path, format!("cannot keep the sweep's progress there: {cause}"));
        let file = File::options().read(true).append(true).create(true).open(path).map_err(file_error)?;
        let reader = BufReader::new(file.try_clone().map_err(file_error)?);
        let file = LockedFile::new(file).ok_or_else(|| {
            Error::file(path, "another sweep is using it; give each sweep and each shard a file of its own")
        })?;
        let mut finished = HashMap::new();
        for line in reader.split(b'\n') {
            // A line that was cut short is a point that is not finished.
            match serde_json::from_slice::<Entry>(&line.map_err(file_error)?) {
                Ok((written_by, point, fields)) if written_by == fingerprint => {
                    finished.insert(point, fields.into());
                }
                _ => {}
            }
        }
        file.append(b"\n").map_err(file_error)?;
        Ok(Self { path: path.to_owned(), file, fingerprint, finished })
    }

    pub fn close(self, points: HashSet<String>) -> Entries {
        Entries { path: self.path, fingerprint: self.fingerprint, points }
    }

    pub fn add(&mut self, point: &str, outcome: &Outcome) -> Result<(), Error> {
        let line = serde_json::json!([self.fingerprint, point, outcome.clone().into_fields()]).to_string() + "\n";
        self.file.append(line.as_bytes()).map_err(|cause| Error::file(&self.path, format!("cannot write it: {cause}")))
    }
}
