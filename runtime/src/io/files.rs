//! Reading files, and replacing them atomically.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::error::Error;

/// Bytes in a file of data.
const MAX_BYTES: usize = 1 << 30;
/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

pub(super) fn read(path: &Path) -> Result<String, Error> {
    macrodyn_core::read_text(path, MAX_BYTES).map_err(|cause| Error::file(path, format!("cannot read it: {cause}")))
}

/// What a path that is written to leads to.
enum Destination {
    /// A file that is replaced, or made. The path has no links, which so stay links.
    File(PathBuf),
    /// A pipe, a device, or a file that another process has open. It is added to.
    Stream(PathBuf),
    /// One that this process was started with. It shares its position with whoever opened it.
    #[cfg(unix)]
    Descriptor(std::os::fd::RawFd),
}

impl Destination {
    /// Follows one link at a time, since the last may dangle, and one such as `/dev/fd/1` leads past its descriptor.
    fn of(path: &Path) -> io::Result<Self> {
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::NotFound)?;
            let folder = folder.canonicalize()?;
            #[cfg(unix)]
            if Path::new("/dev/fd").canonicalize().is_ok_and(|descriptors| descriptors == folder)
                && let Ok(number) = name.to_string_lossy().parse()
            {
                return Ok(Self::Descriptor(number));
            }
            if folder.starts_with("/proc")
                || fs::metadata(&path).is_ok_and(|metadata| !metadata.is_file()) && !path.is_symlink()
            {
                return Ok(Self::Stream(path));
            }
            match fs::read_link(&path) {
                Ok(target) => path = folder.join(target),
                Err(_) => return Ok(Self::File(folder.join(name))),
            }
        }
        Err(io::Error::other("its links go round in a circle"))
    }
}

#[cfg(unix)]
fn duplicate(descriptor: std::os::fd::RawFd) -> io::Result<File> {
    let file = filedescriptor::FileDescriptor::dup(&descriptor).and_then(|copy| copy.as_file()).ok();
    // Writing nothing shows whether it may be written to.
    let writable = file.filter(|mut file: &File| file.write(&[]).is_ok());
    writable.ok_or_else(|| io::Error::other("it is not open for writing"))
}

/// A new file beside `path`, with the access that `path` has or would get.
fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let old = fs::metadata(path).ok();
    if let Some(old) = &old {
        // A rename asks only the folder.
        if old.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        File::options().write(true).open(path)?;
    }
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    if old.is_none() {
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    // The error would name the temporary file, which means nothing to the user.
    let new = builder.tempfile_in(path.parent().unwrap_or(Path::new(""))).map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => io::Error::other("its folder is read-only"),
        kind => kind.into(),
    })?;
    old.inspect(|old| copy_access(path, old, new.as_file()));
    Ok(new)
}

/// Each part is kept as far as the user may set it and the file system has it.
#[cfg_attr(not(unix), expect(unused_variables))]
fn copy_access(path: &Path, old: &fs::Metadata, new: &File) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};

        use xattr::FileExt;

        let _ = fchown(new, None, Some(old.gid()));
        let _ = fchown(new, Some(old.uid()), None);
        // Access control lists are among these.
        for name in xattr::list(path).into_iter().flatten() {
            if let Ok(Some(value)) = xattr::get(path, &name) {
                let _ = new.set_xattr(name, &value);
            }
        }
    }
    let _ = new.set_permissions(old.permissions());
}

fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => Error::file(path, "cannot write it: its folder does not exist"),
        _ => Error::file(path, format!("cannot write it: {cause}")),
    }
}

/// One name for a file, however it was reached, and whether or not it exists yet.
pub fn canonical_path(path: &Path) -> PathBuf {
    match Destination::of(path) {
        Ok(Destination::File(target)) if !target.exists() => target,
        _ => path.canonicalize().unwrap_or_else(|_| path.to_owned()),
    }
}

/// Fails now if a file could not be written later, so that no long run is wasted.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    let attempt = || match Destination::of(path)? {
        Destination::File(target) => temporary_beside(&target).map(drop),
        // To open a pipe and close it again would end its reader.
        Destination::Stream(stream) => fs::metadata(stream).map(drop),
        #[cfg(unix)]
        Destination::Descriptor(number) => duplicate(number).map(drop),
    };
    attempt().map_err(|cause| cannot_write(path, &cause))
}

/// Writes a file so that an existing one is replaced only by a whole one, even if the power fails.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let fill = |file: &File| {
        let mut buffered = BufWriter::new(file);
        write(&mut buffered).and_then(|()| buffered.flush())
    };
    let attempt = || match Destination::of(path)? {
        Destination::File(target) => {
            let new = temporary_beside(&target)?;
            fill(new.as_file())?;
            new.as_file().sync_all()?;
            new.persist(&target)?;
            // This makes the new name last, as it must before a sweep's journal goes. Not every system can.
            let _ = target.parent().map(|folder| File::open(folder)?.sync_all());
            Ok(())
        }
        Destination::Stream(stream) => fill(&File::options().append(true).open(stream)?),
        #[cfg(unix)]
        Destination::Descriptor(number) => fill(&duplicate(number)?),
    };
    attempt().map_err(|cause| cannot_write(path, &cause))
}

/// The same for a text.
pub fn write_text(path: &Path, text: &str) -> Result<(), Error> {
    write_atomically(path, |file| file.write_all(text.as_bytes()))
}
