//! The declarations of dfprof.h. The library copies every string and checks every handle, so a call is sound
//! whenever its pointers are valid.

use std::os::raw::{c_char, c_int, c_uint};
use std::sync::atomic::{AtomicU64, Ordering};

pub const MARKERS_ONLY: c_uint = 1;
pub const WAITS: c_uint = 2;
pub const SCOPE_DETACHED: c_uint = 1;

#[repr(C)]
pub struct Options {
    pub size: usize,
    pub artifact_path: *const c_char,
    pub report_path: *const c_char,
    pub sample_hz: c_uint,
    pub flags: c_uint,
}

extern "C" {
    static df_gate_: *const AtomicU64;

    pub fn df_start(options: *const Options) -> c_int;
    pub fn df_stop() -> c_int;
    pub fn df_profile_begin(name: *const c_char, options: *const Options, operation: *mut u64) -> c_int;
    pub fn df_profile_end(operation: u64) -> c_int;
    pub fn df_last_error() -> *const c_char;

    pub fn df_operation_begin(name: *const c_char) -> u64;
    pub fn df_phase_begin(name: *const c_char) -> u64;
    pub fn df_scope_begin(parent: u64, name: *const c_char, flags: c_uint) -> u64;
    pub fn df_scope_end(scope: u64);
    pub fn df_scope_current() -> u64;
    pub fn df_scope_enter(scope: u64);
    pub fn df_scope_leave(scope: u64);
    pub fn df_scope_tag(scope: u64, key: *const c_char, value: *const c_char);
    pub fn df_scope_add(scope: u64, counter: *const c_char, amount: i64);
    pub fn df_scope_result(scope: u64, result: *const c_char);
    pub fn df_heap_alloc(block: *const u8, bytes: usize);
    pub fn df_heap_free(block: *const u8);
}

/// False when a marker is certain to do nothing.
#[inline]
pub fn may_be_capturing() -> bool {
    // SAFETY: the pointer is constant, and its target stays mapped for the life of the process.
    unsafe { (*df_gate_).load(Ordering::Relaxed) != 0 }
}

/// Calls `call` with the text and a closing NUL. Only a long text needs the heap.
#[inline]
pub fn with_c_string<T>(text: &str, call: impl FnOnce(*const c_char) -> T) -> T {
    let mut short = [0u8; 128];
    if text.len() < short.len() {
        short[..text.len()].copy_from_slice(text.as_bytes());
        call(short.as_ptr().cast())
    } else {
        let long = [text.as_bytes(), &[0]].concat();
        call(long.as_ptr().cast())
    }
}
