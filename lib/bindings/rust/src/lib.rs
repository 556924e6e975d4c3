//! Exact times for operations and phases, with sampled native stacks under each.
//!
//! ```
//! let request = dfprof::operation("request");
//! request.tag("path", "/orders");
//! {
//!     let _parse = dfprof::phase("parse");
//! }
//! ```
//!
//! Markers do nothing until a capture runs. Run the program under `dfprof record`, or start a capture with
//! [`Options`]. With the feature `tracing`, `dfprof::layer()` turns existing spans into scopes.
//! `man dfprof-rust` is the manual.

#![warn(missing_docs)]

mod capture;
mod ffi;
mod heap;
#[cfg(feature = "tracing")]
mod layer;
mod scope;

pub use capture::{Capture, Options, Profile};
pub use heap::{heap_alloc, heap_free};
#[cfg(feature = "tracing")]
pub use layer::{layer, Layer};
pub use scope::{detached, operation, phase, Detached, Entered, Guard, Scope};
