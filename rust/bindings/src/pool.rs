//! The private thread pools. rayon's global one would hang in a forked child.

use std::num::NonZero;
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// A waiting thread takes on other tasks on top of its own, so stacks grow deep.
const STACK_BYTES: usize = 16 << 20;
/// With this many pools, the idle ones are wound down before another starts.
const MOST_POOLS: usize = 16;

struct Pools {
    process: u32,
    cores: usize,
    kept: Vec<Arc<ThreadPool>>,
}

static POOLS: Mutex<Pools> = Mutex::new(Pools { process: 0, cores: 0, kept: Vec::new() });

/// The pool for `n_jobs`, which counts as in joblib. `None` is `OMP_NUM_THREADS`, or every core.
///
/// The lock is only taken under the GIL, as a fork is, so no child inherits it held.
pub fn pool(_gil: Python, n_jobs: Option<isize>) -> PyResult<Arc<ThreadPool>> {
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if pools.process != std::process::id() {
        // The parent's threads do not exist here, so their pools must not be wound down.
        std::mem::forget(std::mem::take(&mut pools.kept));
        pools.process = std::process::id();
        pools.cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    }
    let limit = || std::env::var("OMP_NUM_THREADS").ok()?.split(',').next()?.trim().parse().ok();
    let threads = match n_jobs {
        None => limit().map_or(pools.cores, |limit: NonZero<usize>| limit.get().min(pools.cores)),
        Some(count @ 1..) => count.unsigned_abs(),
        Some(spared) => (pools.cores + 1).saturating_sub(spared.unsigned_abs()).max(1),
    };
    // A call has its pool to itself, so it never waits behind another thread's, deaf to Ctrl-C.
    let is_idle = |pool: &Arc<ThreadPool>| Arc::strong_count(pool) == 1;
    let fits = |pool: &&Arc<ThreadPool>| is_idle(pool) && pool.current_num_threads() == threads;
    if let Some(pool) = pools.kept.iter().find(fits) {
        return Ok(pool.clone());
    }
    if pools.kept.len() >= MOST_POOLS {
        pools.kept.retain(|pool| !is_idle(pool));
    }
    let builder = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
    let pool = builder.thread_name(|index| format!("nearhull-{index}")).build();
    let pool = Arc::new(pool.map_err(|error| {
        PyValueError::new_err(format!("cannot start {threads} threads for n_jobs: {error}"))
    })?);
    pools.kept.push(pool.clone());
    Ok(pool)
}
