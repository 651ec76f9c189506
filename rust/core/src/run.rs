//! What one call shares among its threads: stopping rules, cancellation and progress.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::search::route::Forced;
use crate::{Error, Result};

/// When an iterative solver stops. Each solver says what it measures and counts.
#[derive(Debug, Clone, Copy)]
pub struct Stopping {
    /// A relative tolerance.
    pub tol: f64,
    pub max_iter: usize,
}

impl Stopping {
    /// The rule for active-set solves that serve another solver.
    pub const EXACT: Self = Self { tol: 1e-10, max_iter: 100_000 };
}

/// One call into the core.
///
/// Work is cut into tasks by the shape of the problem alone, so results do not depend on the
/// number of threads.
#[derive(Debug, Default)]
pub struct Run {
    parallel: bool,
    cancelled: AtomicBool,
    finished: AtomicUsize,
    stopped_early: AtomicUsize,
    forced: Forced,
    counters: Counters,
}

/// The work of a search, in pairs of a query and a class.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// Bounded with no solver state.
    pub bounded: usize,
    /// Given solver state.
    pub opened: usize,
    /// Handed to a solver.
    pub solved: usize,
}

/// [`Counts`] that several threads add to.
#[derive(Debug, Default)]
pub struct Counters {
    bounded: AtomicUsize,
    opened: AtomicUsize,
    solved: AtomicUsize,
}

impl Counters {
    pub fn bounded(&self, pairs: usize) {
        self.bounded.fetch_add(pairs, Relaxed);
    }

    pub fn opened(&self, pairs: usize) {
        self.opened.fetch_add(pairs, Relaxed);
    }

    pub fn solved(&self, pairs: usize) {
        self.solved.fetch_add(pairs, Relaxed);
    }

    pub fn totals(&self) -> Counts {
        Counts {
            bounded: self.bounded.load(Relaxed),
            opened: self.opened.load(Relaxed),
            solved: self.solved.load(Relaxed),
        }
    }
}

impl Run {
    /// A run on the calling thread.
    pub fn sequential() -> Self {
        Self::default()
    }

    /// A run on the rayon pool that it is used in.
    pub fn parallel() -> Self {
        Self { parallel: true, ..Self::default() }
    }

    /// The same run, with some choices of route made for it.
    pub fn forcing(self, forced: Forced) -> Self {
        Self { forced, ..self }
    }

    pub(crate) fn forced(&self) -> Forced {
        self.forced
    }

    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// How many queries, sets or iterations are done.
    pub fn finished(&self) -> usize {
        self.finished.load(Relaxed)
    }

    /// How many solves ended short of their tolerance.
    pub fn stopped_early(&self) -> usize {
        self.stopped_early.load(Relaxed)
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub(crate) fn advance(&self, count: usize) {
        self.finished.fetch_add(count, Relaxed);
    }

    pub(crate) fn note_early_stop(&self) {
        self.stopped_early.fetch_add(1, Relaxed);
    }

    /// The results of `work` on each task, in order.
    pub(crate) fn map<T: Send, U: Send>(
        &self,
        tasks: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        let checked = |task| self.check().and_then(|()| work(task));
        if self.parallel {
            let tasks: Vec<T> = tasks.into_iter().collect();
            tasks.into_par_iter().with_max_len(1).map(checked).collect()
        } else {
            tasks.into_iter().map(checked).collect()
        }
    }
}

/// The size of the fewest near-equal blocks of at most `limit` that cover `count`.
pub(crate) fn block_size(count: usize, limit: usize) -> usize {
    count.div_ceil(count.div_ceil(limit.max(1)).max(1)).max(1)
}

/// `0..count` in near-equal ranges of at most `limit`.
pub(crate) fn blocks(count: usize, limit: usize) -> impl Iterator<Item = Range<usize>> {
    let size = block_size(count, limit);
    (0..count).step_by(size).map(move |start| start..(start + size).min(count))
}
