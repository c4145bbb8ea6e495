//! A model's text with all that it takes in, as one JSON text that another machine can compile.

use std::{collections::BTreeMap, path::PathBuf};

use macrodyn_core::Source;
use serde_json::{Value, json};

use super::builder::ModelBuilder;
use crate::error::Error;

/// The version of the format, which pickled models hold.
const FORMAT: u64 = 1;

fn to_json(source: &Source) -> Value {
    let (path, folder) = (source.path.as_ref().map(|path| path.to_string_lossy()), source.folder.to_string_lossy());
    let carried: Value = source.carried.iter().map(|(path, used)| (path.clone(), to_json(used))).collect();
    json!({ "name": source.name, "text": source.text, "path": path, "folder": folder, "uses": carried })
}

fn from_json(value: &Value) -> Option<Source> {
    let carried = value["uses"].as_object()?.iter().map(|(path, used)| Some((path.clone(), from_json(used)?)));
    Some(Source {
        path: value["path"].as_str().map(PathBuf::from),
        folder: value["folder"].as_str()?.into(),
        carried: carried.collect::<Option<BTreeMap<_, _>>>()?.into(),
        ..Source::new(value["name"].as_str()?, value["text"].as_str()?)
    })
}

impl ModelBuilder {
    /// The model without its settings.
    #[doc(hidden)]
    pub fn texts(&self) -> String {
        json!({ "format": FORMAT, "model": self.name, "source": to_json(&macrodyn_core::self_contained(self.source.clone())) })
            .to_string()
    }

    /// The model that gave these [`Self::texts`].
    #[doc(hidden)]
    pub fn from_texts(texts: &str) -> Result<Self, Error> {
        let record: Value = serde_json::from_str(texts).unwrap_or_default();
        match record["model"].as_str().zip(from_json(&record["source"])) {
            Some((name, source)) if record["format"] == FORMAT => Ok(Self::new(name.to_owned(), source)),
            _ => Err(Error::Setting("the model was stored by a later version of macrodyn, or is damaged".to_owned())),
        }
    }
}
