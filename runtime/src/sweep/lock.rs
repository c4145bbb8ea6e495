//! A file that only one sweep may use at a time.
//!
//! A lock belongs to an open file, which a forked process shares. A pool's workers outlive a sweep, and may outlive its
//! process, so they must not keep it.

use std::{
    fs::{File, TryLockError},
    io::{self, Write},
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

type Slot = Mutex<Option<File>>;

static LOCKED: Mutex<Vec<Weak<Slot>>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct LockedFile(Arc<Slot>);

impl LockedFile {
    /// `None` if another has the lock. Some file systems of clusters have no locks, which is no reason to refuse.
    pub fn new(file: File) -> Option<Self> {
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return None;
        }
        let (slot, mut all) = (Arc::new(Mutex::new(Some(file))), lock(&LOCKED));
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&slot));
        Some(Self(slot))
    }

    pub fn append(&self, bytes: &[u8]) -> io::Result<()> {
        lock(&self.0).as_mut().ok_or_else(|| io::Error::other("it belongs to the parent process"))?.write_all(bytes)
    }
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        // Unlike closing, this also holds for a copy that a new process still has.
        let _ = lock(&self.0).as_ref().map(File::unlock);
    }
}

/// For a process that has just been forked: closes its copies of the journals, whose locks stay with its parent.
pub fn close_inherited_journals() {
    // A thread that held a mutex at the fork is not here to release it, so nothing may wait.
    for slot in LOCKED.try_lock().iter().flat_map(|all| all.iter()).filter_map(Weak::upgrade) {
        drop(slot.try_lock().map(|mut file| file.take()));
    }
}
