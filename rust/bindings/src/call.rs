//! Runs work in the core while the calling thread listens for Ctrl-C and reports progress.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use nearhull_core::search::route::Forced;
use nearhull_core::{Counters, Error, Result, Run, Stopping};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::pool::pool;

/// Work of fewer multiplications takes about a millisecond, and stays on the calling thread.
const INLINE_WORK: f64 = 5e7;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub fn to_python(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::InvalidInput(_) => PyValueError::new_err(message),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        Error::Solver(_) => PyRuntimeError::new_err(message),
        Error::Cancelled => PyKeyboardInterrupt::new_err(message),
    }
}

#[pyclass(frozen, module = "nearhull._core")]
pub struct Observer {
    forced: Forced,
    counters: Counters,
}

#[pymethods]
impl Observer {
    #[new]
    #[pyo3(signature = (*, gram = None, centred = None, scanned = None, spanned = None, screened = None))]
    fn new(
        gram: Option<bool>,
        centred: Option<bool>,
        scanned: Option<bool>,
        spanned: Option<bool>,
        screened: Option<bool>,
    ) -> Self {
        Self {
            forced: Forced { gram, centred, scanned, spanned, screened },
            counters: Counters::default(),
        }
    }

    #[getter]
    fn bounded(&self) -> usize {
        self.counters.totals().bounded
    }

    #[getter]
    fn opened(&self) -> usize {
        self.counters.totals().opened
    }

    #[getter]
    fn solved(&self) -> usize {
        self.counters.totals().solved
    }
}

#[pyclass(frozen, module = "nearhull._core")]
pub struct Call {
    pub stopping: Stopping,
    n_jobs: Option<isize>,
    advance: Option<Py<PyAny>>,
    observer: Option<Py<Observer>>,
    stopped_early: AtomicUsize,
}

#[pymethods]
impl Call {
    #[new]
    fn new(
        tol: f64,
        max_iter: isize,
        n_jobs: Option<isize>,
        advance: Option<Py<PyAny>>,
        observer: Option<Py<Observer>>,
    ) -> PyResult<Self> {
        let refuse = |fault: String| Err(PyValueError::new_err(fault));
        if !(0.0..1.0).contains(&tol) {
            return refuse(format!("tol must be in [0, 1), but is {tol}"));
        }
        if max_iter < 1 {
            return refuse(format!("max_iter must be at least 1, but is {max_iter}"));
        }
        if n_jobs == Some(0) {
            return refuse("n_jobs must not be 0".into());
        }
        let stopping = Stopping { tol, max_iter: max_iter.unsigned_abs() };
        Ok(Self { stopping, n_jobs, advance, observer, stopped_early: AtomicUsize::new(0) })
    }

    #[getter]
    fn threads(&self, py: Python) -> PyResult<usize> {
        Ok(pool(py, self.n_jobs)?.current_num_threads())
    }

    #[getter]
    fn stopped_early(&self) -> usize {
        self.stopped_early.load(Relaxed)
    }
}

impl Call {
    pub fn forced(&self) -> Forced {
        self.observer.as_ref().map_or_else(Forced::default, |observer| observer.get().forced)
    }

    /// Runs `job`, which needs about `work` multiplications.
    pub fn run<T: Send>(
        &self,
        py: Python,
        work: f64,
        job: impl FnOnce(&Run) -> Result<T> + Send,
    ) -> PyResult<T> {
        let mut reported = 0;
        let mut report = |py: Python, run: &Run| -> PyResult<()> {
            if let Some(advance) = &self.advance {
                let before = std::mem::replace(&mut reported, run.finished());
                advance.call1(py, (reported - before,))?;
            }
            Ok(())
        };
        let pool = (work >= INLINE_WORK).then(|| pool(py, self.n_jobs)).transpose()?;
        let is_parallel = pool.as_ref().is_some_and(|pool| pool.current_num_threads() > 1);
        let run = if is_parallel { Run::parallel() } else { Run::sequential() };
        let run = &run.forcing(self.forced());
        let result = py.detach(|| {
            let Some(pool) = pool else { return job(run).map_err(to_python) };
            pool.in_place_scope(|scope| {
                let (sender, receiver) = sync_channel(1);
                scope.spawn(move |_| _ = sender.send(job(run)));
                loop {
                    match receiver.recv_timeout(POLL_INTERVAL) {
                        Ok(result) => return result.map_err(to_python),
                        Err(RecvTimeoutError::Timeout) => {
                            Python::attach(|py| py.check_signals().and_then(|()| report(py, run)))
                                .inspect_err(|_| run.cancel())?;
                        }
                        // The job panicked, and the scope passes that on.
                        Err(RecvTimeoutError::Disconnected) => {
                            return Err(to_python(Error::Cancelled));
                        }
                    }
                }
            })
        })?;
        report(py, run)?;
        self.stopped_early.fetch_add(run.stopped_early(), Relaxed);
        if let Some(observer) = &self.observer {
            let counts = run.counters().totals();
            let counters = &observer.get().counters;
            counters.bounded(counts.bounded);
            counters.opened(counts.opened);
            counters.solved(counts.solved);
        }
        Ok(result)
    }
}
