//! Blocks of a program's own pools. Rust's default allocator needs none of this.

use crate::ffi;

/// Counts a block that a pool has handed out. The pointer only names the block, and is never read.
#[inline(always)]
pub fn heap_alloc<T>(block: *const T, bytes: usize) {
    if ffi::may_be_capturing() {
        unsafe { ffi::df_heap_alloc(block.cast(), bytes) }
    }
}

/// Ends a block that was given to [`heap_alloc`]. Call it before the pool can hand the block out again.
#[inline]
pub fn heap_free<T>(block: *const T) {
    if ffi::may_be_capturing() {
        unsafe { ffi::df_heap_free(block.cast()) }
    }
}
