//! An async program that has only `tracing` spans. Run it under `dfprof record`.
//!
//! Its two tasks take turns on one thread, and each span still gets its own samples. The few lines of executor
//! stand in for a runtime such as Tokio.

use std::collections::VecDeque;
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use tracing::{field, info_span, Instrument, Span};
use tracing_subscriber::layer::SubscriberExt;

#[inline(never)]
fn resize(pixels: u64) -> u64 {
    (0..pixels).fold(1, |x, y| (x ^ x >> 29 ^ y).wrapping_mul(31))
}

#[inline(never)]
fn rank(documents: u64) -> u64 {
    (0..documents).fold(1, |x, y| (x ^ x >> 17 ^ y).wrapping_mul(37))
}

async fn thumbnail() {
    for _ in 0..10 {
        println!("{}", info_span!("resize", count.pixels = 1_000_000).in_scope(|| resize(1_000_000)));
        Yield(false).await;
    }
    Span::current().record("result", "ok");
}

async fn search() {
    for _ in 0..10 {
        println!("{}", rank(1_000_000));
        Yield(false).await;
    }
    tracing::error!(error = "nothing was found");
}

fn main() {
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(dfprof::layer())).unwrap();
    run_in_turn(VecDeque::from([
        Box::pin(thumbnail().instrument(info_span!("thumbnail", width = 64, result = field::Empty))) as Task,
        Box::pin(search().instrument(info_span!("search", query = "red shoes"))),
    ]));
}

type Task = Pin<Box<dyn Future<Output = ()>>>;

fn run_in_turn(mut tasks: VecDeque<Task>) {
    struct AlwaysAwake;
    impl Wake for AlwaysAwake {
        fn wake(self: Arc<Self>) {}
    }

    let waker = Waker::from(Arc::new(AlwaysAwake));
    while let Some(mut task) = tasks.pop_front() {
        if task.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
            tasks.push_back(task);
        }
    }
}

/// Lets the other tasks run once.
struct Yield(bool);

impl Future for Yield {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}
