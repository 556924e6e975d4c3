//! Spans of the `tracing` crate as scopes.
//!
//! Nothing says in advance whether a span will move between threads, so each is a detached scope. It lasts
//! from the span's creation to its close, and a thread works for it while the span is entered there. An
//! instrumented future enters its span for each poll, and so gets its own samples and no other task's.

use std::fmt::Debug;

use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Level, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::{LookupSpan, SpanRef};

use crate::ffi;
use crate::scope::{Detached, Scope};

const RESULT_FIELD: &str = "result";
const COUNTER_PREFIX: &str = "count.";

/// A layer for `tracing_subscriber` that makes a scope of each span.
///
/// A field named `result` is the scope's result, an integer field named `count.NAME` adds to the counter NAME,
/// and every other field is a tag.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    keeps_tags: bool,
}

/// Makes the layer: `tracing_subscriber::registry().with(dfprof::layer())`.
pub fn layer() -> Layer {
    Layer { keeps_tags: true }
}

impl Layer {
    /// Keeps the spans' fields out of the profile, except for results and counters.
    #[must_use]
    pub fn without_tags(self) -> Layer {
        Layer { keeps_tags: false }
    }

    fn describe(&self, scope: Scope, visit_fields: impl FnOnce(&mut dyn Visit)) {
        if scope != Scope::NONE {
            visit_fields(&mut Fields { scope, keeps_tags: self.keeps_tags });
        }
    }
}

/// What the layer keeps with a span that was made during a capture.
struct SpanScope(Detached);

fn scope_of<'a, S: LookupSpan<'a>>(span: Option<SpanRef<'a, S>>) -> Scope {
    span.and_then(|span| span.extensions().get::<SpanScope>().map(|kept| *kept.0)).unwrap_or(Scope::NONE)
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let span = match ffi::may_be_capturing().then(|| context.span(id)).flatten() {
            Some(span) => span,
            None => return,
        };
        // The current scope is that of the entered span, or a phase that a guard has begun within it.
        let parent = if attributes.is_contextual() { Scope::current() } else { scope_of(span.parent()) };
        let scope = parent.detached(span.name());
        self.describe(*scope, |fields| attributes.record(fields));
        span.extensions_mut().replace(SpanScope(scope));
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        self.describe(scope_of(context.span(id)), |fields| values.record(fields));
    }

    /// `#[instrument(err)]` reports a failure as such an event.
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        if *event.metadata().level() == Level::ERROR && event.metadata().fields().field("error").is_some() {
            scope_of(context.event_span(event)).result("error");
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        unsafe { ffi::df_scope_enter(scope_of(context.span(id)).as_raw()) };
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        unsafe { ffi::df_scope_leave(scope_of(context.span(id)).as_raw()) };
    }

    /// The registry drops a span's data only later, after its other layers have had their turn.
    fn on_close(&self, id: Id, context: Context<'_, S>) {
        if let Some(span) = context.span(&id) {
            span.extensions_mut().remove::<SpanScope>();
        }
    }
}

struct Fields {
    scope: Scope,
    keeps_tags: bool,
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        if field.name() == RESULT_FIELD {
            self.scope.result(&format!("{value:?}"));
        } else if self.keeps_tags {
            self.scope.tag(field.name(), format_args!("{value:?}"));
        }
    }

    /// Without this, a string would be given in quotes.
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        match field.name().strip_prefix(COUNTER_PREFIX) {
            Some(counter) => self.scope.add(counter, value),
            None => self.record_debug(field, &value),
        }
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match i64::try_from(value) {
            Ok(value) => self.record_i64(field, value),
            Err(_) => self.record_debug(field, &value),
        }
    }
}
