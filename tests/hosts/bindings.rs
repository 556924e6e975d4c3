//! The corners of the Rust crate. The argument is the profile to write.

use std::hint::spin_loop;
use std::io::ErrorKind;
use std::{env, panic, thread};

use tracing::{info_span, Level};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::{Layer, SubscriberExt};

struct Unprintable;

impl std::fmt::Display for Unprintable {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        panic!("a tag was formatted with no capture running")
    }
}

struct CleansUp;

impl Drop for CleansUp {
    fn drop(&mut self) {
        let _phase = dfprof::phase("clean up");
    }
}

fn guards() {
    let panicked = panic::catch_unwind(|| {
        let _operation = dfprof::operation("doomed");
        let _cleans_up = CleansUp;
        panic::resume_unwind(Box::new(()));
    });
    assert!(panicked.is_err());

    for length in [127, 128, 2000] {
        let _operation = dfprof::operation(&"x".repeat(length));
    }

    let moved = dfprof::detached("moved");
    let on_another_thread = move || {
        let _entered = moved.enter();
        assert_eq!(dfprof::Scope::current(), *moved);
        dfprof::phase("there").add("rows", -3);
    };
    thread::spawn(on_another_thread).join().unwrap();
}

fn spans() {
    let _operation = dfprof::operation("guard");
    let outer = info_span!("outer", secret = "hunter2", count.rows = 2u64);
    outer.in_scope(|| {
        let _phase = dfprof::phase("phase");
        tracing::span!(Level::DEBUG, "filtered").in_scope(|| info_span!("inner").in_scope(spin_loop));
        info_span!(parent: None, "root", result = "ok").in_scope(spin_loop);
    });
    outer.record("count.rows", 5);
    thread::scope(|threads| {
        threads.spawn(|| info_span!(parent: &outer, "explicit").in_scope(|| tracing::error!("a message")));
    });
}

fn main() {
    let layer = dfprof::layer().without_tags().with_filter(LevelFilter::INFO);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer)).unwrap();
    dfprof::operation("too early").tag("key", Unprintable);
    let too_early = info_span!("too early");

    let refused = dfprof::Options::new().artifact("/dev/null/x").start().unwrap_err();
    assert!(refused.to_string().contains("/dev/null/x"), "{refused}");
    assert_eq!(dfprof::Options::new().start().unwrap_err().kind(), ErrorKind::InvalidInput);

    let _capture =
        dfprof::Options::new().artifact(env::args().nth(1).unwrap()).markers_only().start().unwrap();
    too_early.in_scope(guards);
    spans();
}
