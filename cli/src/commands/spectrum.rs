//! `macrodyn spectrum`.

use macrodyn_runtime::io::{data_file::DataFile, eigenvalue_file};

use crate::{
    arguments::SpectrumArguments,
    exit::Exit,
    output::{self, Format, Outputs},
    terminal,
};

pub fn spectrum(arguments: &SpectrumArguments) -> Result<(), Exit> {
    let outputs = Outputs::new(&arguments.output, &[Format::Csv])?;
    output::refuse_overwrite(&arguments.output, std::slice::from_ref(&arguments.data.data), "an input")?;
    let (columns, warnings) = arguments.target.iter().fold(arguments.data.file(), DataFile::target).inputs()?;
    terminal::warn(&warnings);
    let eigenvalues = macrodyn_runtime::spectrum(&columns, arguments.normalise)?;
    match arguments.output.is_empty() {
        true => output::print(|out| eigenvalue_file::write(out, &eigenvalues)),
        false => outputs.write(|_, file| eigenvalue_file::write(file, &eigenvalues)),
    }
}
