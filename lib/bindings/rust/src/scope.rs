//! Scopes, and the guards that end or leave them.

use std::fmt::Display;
use std::marker::PhantomData;
use std::ops::Deref;
use std::os::raw::c_char;
use std::thread::panicking;

use crate::ffi::{self, with_c_string};

/// Keeps a type on the thread that made it, by being neither `Send` nor `Sync`.
pub(crate) type ThisThread = PhantomData<*const ()>;

/// A handle to an operation or phase, which any thread may use. Once the scope has ended, using the handle is
/// harmless, and is counted in the profile as an invalid marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope(pub(crate) u64);

impl Scope {
    /// No scope. Markers give this while no capture is running, and every method accepts it.
    pub const NONE: Scope = Scope(0);

    /// The innermost scope that this thread has begun or entered.
    pub fn current() -> Scope {
        Scope(unsafe { ffi::df_scope_current() })
    }

    /// The scope that a `df_scope` from C stands for.
    pub fn from_raw(handle: u64) -> Scope {
        Scope(handle)
    }

    /// The `df_scope`, for C code.
    pub fn as_raw(self) -> u64 {
        self.0
    }

    /// Labels this call, for example with a table or a request id. The last value for a key stands. The value
    /// is formatted only while a capture is running.
    pub fn tag(self, key: &str, value: impl Display) {
        if self != Scope::NONE {
            let value = value.to_string();
            with_c_string(key, |key| {
                with_c_string(&value, |value| unsafe { ffi::df_scope_tag(self.0, key, value) })
            });
        }
    }

    /// Adds to a counter, such as rows or bytes.
    pub fn add(self, counter: &str, amount: i64) {
        if self != Scope::NONE {
            with_c_string(counter, |counter| unsafe { ffi::df_scope_add(self.0, counter, amount) });
        }
    }

    /// Says how the scope ended, such as "ok" or "error".
    pub fn result(self, result: &str) {
        if self != Scope::NONE {
            with_c_string(result, |result| unsafe { ffi::df_scope_result(self.0, result) });
        }
    }

    /// Makes this thread work for the scope until the guard is dropped.
    pub fn enter(self) -> Entered {
        unsafe { ffi::df_scope_enter(self.0) };
        Entered(self, PhantomData)
    }

    /// Begins a child that is current on no thread until it is entered.
    #[inline]
    pub fn detached(self, name: &str) -> Detached {
        Detached(Open::new(name, |name| unsafe { ffi::df_scope_begin(self.0, name, ffi::SCOPE_DETACHED) }))
    }
}

/// Ends its scope when it is dropped.
#[derive(Debug)]
struct Open {
    scope: Scope,
    /// A scope that a destructor begins during a panic is not itself cut short by that panic.
    begun_in_a_panic: bool,
}

impl Open {
    #[inline]
    fn new(name: &str, begin: impl FnOnce(*const c_char) -> u64) -> Open {
        if ffi::may_be_capturing() {
            Open { scope: Scope(with_c_string(name, begin)), begun_in_a_panic: panicking() }
        } else {
            Open { scope: Scope::NONE, begun_in_a_panic: false }
        }
    }
}

impl Drop for Open {
    #[inline]
    fn drop(&mut self) {
        if self.scope != Scope::NONE {
            if panicking() && !self.begun_in_a_panic {
                self.scope.result("panic");
            }
            unsafe { ffi::df_scope_end(self.scope.0) };
        }
    }
}

/// A scope that is current on this thread until the guard is dropped.
///
/// It must not be held across an `.await`, where it would take the samples of whatever runs meanwhile. It is
/// not `Send`, so the compiler refuses that for a task which can move between threads.
#[derive(Debug)]
#[must_use = "the scope ends when the guard is dropped"]
pub struct Guard(Open, ThisThread);

/// A scope that is current on no thread until it is entered, and ends when this is dropped. It may move
/// between threads, and be held across an `.await`.
#[derive(Debug)]
#[must_use = "the scope ends when this is dropped"]
pub struct Detached(Open);

/// This thread works for a scope until the guard is dropped.
#[derive(Debug)]
#[must_use = "the scope is left when the guard is dropped"]
pub struct Entered(Scope, ThisThread);

impl Deref for Guard {
    type Target = Scope;

    fn deref(&self) -> &Scope {
        &self.0.scope
    }
}

impl Deref for Detached {
    type Target = Scope;

    fn deref(&self) -> &Scope {
        &self.0.scope
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        unsafe { ffi::df_scope_leave(self.0.as_raw()) };
    }
}

/// Begins a root scope, such as a request or a query.
#[inline]
pub fn operation(name: &str) -> Guard {
    Guard(Open::new(name, |name| unsafe { ffi::df_operation_begin(name) }), PhantomData)
}

/// Begins a child of this thread's current scope, or a root if there is none.
#[inline]
pub fn phase(name: &str) -> Guard {
    Guard(Open::new(name, |name| unsafe { ffi::df_phase_begin(name) }), PhantomData)
}

/// Begins a root scope that is current on no thread until it is entered.
#[inline]
pub fn detached(name: &str) -> Detached {
    Scope::NONE.detached(name)
}
