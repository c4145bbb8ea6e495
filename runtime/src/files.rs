//! Reading and writing files whole.

use std::{
    fs,
    io::{self, BufWriter, Write},
    path::Path,
};

use tempfile::NamedTempFile;

use crate::Error;

/// Bytes in a file of data.
const DATA_BYTES: usize = 1 << 30;

pub fn read(path: &Path) -> Result<String, Error> {
    macrodyn_core::read_text(path, DATA_BYTES).map_err(|cause| Error::file(path, format!("cannot read it: {cause}")))
}

/// A new file beside `path`, with the permissions that `path` has or would get.
fn neighbour(path: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    match fs::metadata(path) {
        Ok(old) if old.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(old) => drop(builder.permissions(old.permissions())),
        #[cfg(unix)]
        Err(_) => drop(builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666))),
        #[cfg(not(unix))]
        Err(_) => {}
    }
    // The error would name the temporary file, which means nothing to the user.
    builder.tempfile_in(path.parent().unwrap_or(Path::new(""))).map_err(|error| error.kind().into())
}

/// A pipe or a device, which is written to and never replaced.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|old| !old.is_file() && !old.is_dir())
}

fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => Error::file(path, "cannot write it: its folder does not exist"),
        _ => Error::file(path, format!("cannot write it: {cause}")),
    }
}

/// Fails now if a file could not be written later, so that no long run is wasted.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    if is_stream(path) { Ok(()) } else { neighbour(path).map(drop).map_err(|cause| cannot_write(path, &cause)) }
}

/// Writes a file so that an existing one is replaced only by a whole one.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let attempt = || {
        if is_stream(path) {
            return write(&mut fs::File::create(path)?);
        }
        // A link stays a link.
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut file = BufWriter::new(neighbour(&target)?);
        write(&mut file)?;
        file.into_inner()?.persist(target)?;
        Ok(())
    };
    attempt().map_err(|cause| cannot_write(path, &cause))
}
