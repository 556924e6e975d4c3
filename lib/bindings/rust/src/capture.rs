//! Starting and finishing captures from inside the program.

use std::ffi::{CStr, CString};
use std::io;
use std::marker::PhantomData;
use std::mem::{forget, size_of};
use std::ops::Deref;
use std::os::raw::{c_int, c_uint};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null;

use crate::ffi::{self, with_c_string};
use crate::scope::{Scope, ThisThread};

fn checked(status: c_int) -> io::Result<()> {
    if status >= 0 {
        return Ok(());
    }
    // SAFETY: the text lasts until this thread's next failure.
    let cause = unsafe { CStr::from_ptr(ffi::df_last_error()) }.to_string_lossy();
    Err(io::Error::new(io::Error::from_raw_os_error(-status).kind(), cause))
}

fn c_path(path: &Option<PathBuf>) -> io::Result<Option<CString>> {
    Ok(path.as_ref().map(|path| CString::new(path.as_os_str().as_bytes())).transpose()?)
}

/// How to capture. At least one of the two paths is needed.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    artifact: Option<PathBuf>,
    report: Option<PathBuf>,
    hz: u32,
    flags: c_uint,
}

impl Options {
    /// No paths yet, and 1000 samples a second.
    pub fn new() -> Options {
        Options::default()
    }

    /// The `.dfprofile` to write.
    pub fn artifact(self, path: impl Into<PathBuf>) -> Options {
        Options { artifact: Some(path.into()), ..self }
    }

    /// The HTML report to write.
    pub fn report(self, path: impl Into<PathBuf>) -> Options {
        Options { report: Some(path.into()), ..self }
    }

    /// Samples for each second of CPU time, from 1 to 10000.
    pub fn hz(self, hz: u32) -> Options {
        Options { hz, ..self }
    }

    /// Also splits time into running, runnable and blocked.
    pub fn waits(self) -> Options {
        Options { flags: self.flags | ffi::WAITS, ..self }
    }

    /// Records exact times and takes no samples.
    pub fn markers_only(self) -> Options {
        Options { flags: self.flags | ffi::MARKERS_ONLY, ..self }
    }

    /// Profiles the whole process, with the children that it starts from now on.
    pub fn start(&self) -> io::Result<Capture> {
        self.pass_to(|options| unsafe { ffi::df_start(options) })?;
        Ok(Capture(()))
    }

    /// Begins an operation on this thread, which is profiled into files of its own.
    pub fn profile(&self, name: &str) -> io::Result<Profile> {
        let mut operation = 0;
        self.pass_to(|options| {
            with_c_string(name, |name| unsafe { ffi::df_profile_begin(name, options, &mut operation) })
        })?;
        Ok(Profile(Scope(operation), PhantomData))
    }

    fn pass_to(&self, call: impl FnOnce(&ffi::Options) -> c_int) -> io::Result<()> {
        let (artifact, report) = (c_path(&self.artifact)?, c_path(&self.report)?);
        checked(call(&ffi::Options {
            size: size_of::<ffi::Options>(),
            artifact_path: artifact.as_deref().map_or(null(), CStr::as_ptr),
            report_path: report.as_deref().map_or(null(), CStr::as_ptr),
            sample_hz: self.hz,
            flags: self.flags,
        }))
    }
}

/// A running capture of the whole process. Dropping it completes its files, but cannot report a failure.
#[derive(Debug)]
#[must_use = "the capture stops when this is dropped"]
pub struct Capture(());

impl Capture {
    /// Stops the capture. Its files are complete on return.
    pub fn finish(self) -> io::Result<()> {
        forget(self);
        checked(unsafe { ffi::df_stop() })
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        unsafe { ffi::df_stop() };
    }
}

/// An operation with files of its own. Dropping it completes them, but cannot report a failure.
#[derive(Debug)]
#[must_use = "the operation ends when this is dropped"]
pub struct Profile(Scope, ThisThread);

impl Profile {
    /// Ends the operation. Its files are complete on return.
    pub fn finish(self) -> io::Result<()> {
        let operation = self.as_raw();
        forget(self);
        checked(unsafe { ffi::df_profile_end(operation) })
    }
}

impl Deref for Profile {
    type Target = Scope;

    fn deref(&self) -> &Scope {
        &self.0
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        unsafe { ffi::df_profile_end(self.as_raw()) };
    }
}
