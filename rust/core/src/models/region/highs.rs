//! A safe wrapper of HiGHS for small dense linear programmes.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::RangeInclusive;
use std::ptr::{NonNull, null_mut};

use highs_sys::*;

use crate::{Error, Result, Run};

/// HiGHS's tolerances are absolute, so callers scale their entries to about 1.
const FEASIBILITY: &CStr = c"1e-9";

/// `min costs·x` subject to `lower ≤ x ≤ upper` and `A x ≤ limits`, built a column at a time.
#[derive(Default)]
pub(super) struct LinearProgramme {
    costs: Vec<f64>,
    lower: Vec<f64>,
    upper: Vec<f64>,
    limits: Vec<f64>,
    starts: Vec<HighsInt>,
    indices: Vec<HighsInt>,
    entries: Vec<f64>,
}

impl LinearProgramme {
    pub fn new(limits: Vec<f64>) -> Self {
        Self { limits, ..Self::default() }
    }

    pub fn add_column(
        &mut self,
        cost: f64,
        bounds: RangeInclusive<f64>,
        entries: impl Iterator<Item = f64>,
    ) {
        self.costs.push(cost);
        self.lower.push(*bounds.start());
        self.upper.push(*bounds.end());
        self.starts.push(self.entries.len() as HighsInt);
        for (row, entry) in
            entries.take(self.limits.len()).enumerate().filter(|(_, entry)| *entry != 0.0)
        {
            self.indices.push(row as HighsInt);
            self.entries.push(entry);
        }
    }
}

pub(super) struct Solution {
    pub values: Vec<f64>,
    /// One a row, never positive.
    pub duals: Vec<f64>,
}

/// A HiGHS instance. It is not `Send`: its scheduler belongs to the thread that made it.
pub(super) struct Highs<'a> {
    instance: NonNull<c_void>,
    run: &'a Run,
}

fn checked(status: HighsInt, action: &str) -> Result<()> {
    if status == STATUS_ERROR {
        Err(Error::Solver(format!("HiGHS could not {action}")))
    } else {
        Ok(())
    }
}

unsafe extern "C" fn interrupt_if_cancelled(
    _: c_int,
    _: *const c_char,
    _: *const HighsCallbackDataOut,
    reply: *mut HighsCallbackDataIn,
    run: *mut c_void,
) {
    // SAFETY: `run` is the `Run` that outlives the instance, and HiGHS passes its own `reply`.
    if let (Some(run), Some(reply)) = unsafe { (run.cast::<Run>().as_ref(), reply.as_mut()) } {
        reply.user_interrupt = c_int::from(run.check().is_err());
    }
}

impl<'a> Highs<'a> {
    pub fn new(run: &'a Run) -> Result<Self> {
        // SAFETY: this has no preconditions.
        let instance = NonNull::new(unsafe { Highs_create() });
        let instance = instance.ok_or_else(|| Error::Solver("HiGHS could not start".into()))?;
        let highs = Self { instance, run };
        highs.set(c"output_flag", c"false")?;
        highs.set(c"threads", c"1")?;
        // Presolve finds nothing in a dense matrix, and takes longer than the solve.
        highs.set(c"presolve", c"off")?;
        highs.set(c"solver", c"simplex")?;
        // With perturbed costs, about one programme in 2,000 ends with an unknown status.
        highs.set(c"dual_simplex_cost_perturbation_multiplier", c"0")?;
        highs.set(c"primal_feasibility_tolerance", FEASIBILITY)?;
        highs.set(c"dual_feasibility_tolerance", FEASIBILITY)?;
        highs.set(c"small_matrix_value", c"1e-12")?;
        let data = std::ptr::from_ref(run).cast_mut().cast();
        // SAFETY: the instance is live, and the callback only reads `run`, which outlives it.
        unsafe {
            checked(
                Highs_setCallback(instance.as_ptr(), Some(interrupt_if_cancelled), data),
                "set a callback",
            )?;
            checked(
                Highs_startCallback(instance.as_ptr(), kHighsCallbackSimplexInterrupt),
                "start a callback",
            )?;
        }
        Ok(highs)
    }

    fn set(&self, option: &CStr, value: &CStr) -> Result<()> {
        // SAFETY: the instance is live, and both strings end in NUL.
        let status = unsafe {
            Highs_setStringOptionValue(self.instance.as_ptr(), option.as_ptr(), value.as_ptr())
        };
        checked(status, "set an option")
    }

    pub fn solve(&mut self, programme: &LinearProgramme) -> Result<Solution> {
        // The programme comes scaled, and HiGHS's own scaling takes a sixth of the time. It is
        // turned on only if a solve fails without it. If that ends a little outside the tolerances,
        // which HiGHS calls unknown, the caller's certificate judges the solution.
        self.solve_with(programme, c"0", &[MODEL_STATUS_OPTIMAL]).or_else(|_| {
            self.solve_with(programme, c"2", &[MODEL_STATUS_OPTIMAL, MODEL_STATUS_UNKNOWN])
        })
    }

    fn solve_with(
        &mut self,
        programme: &LinearProgramme,
        scale_strategy: &CStr,
        accepted: &[HighsInt],
    ) -> Result<Solution> {
        self.run.check()?;
        self.set(c"simplex_scale_strategy", scale_strategy)?;
        let LinearProgramme { costs, lower, upper, limits, starts, indices, entries } = programme;
        let nonzeros = HighsInt::try_from(entries.len())
            .map_err(|_| Error::Solver("the programme is too large for HiGHS".into()))?;
        let instance = self.instance.as_ptr();
        let floors = vec![f64::NEG_INFINITY; limits.len()];
        let mut solution =
            Solution { values: vec![0.0; costs.len()], duals: vec![0.0; limits.len()] };
        // SAFETY: the instance is live, and `LinearProgramme` keeps every array at the length that
        // the counts passed with it promise.
        unsafe {
            let passed = Highs_passLp(
                instance,
                costs.len() as HighsInt,
                limits.len() as HighsInt,
                nonzeros,
                MATRIX_FORMAT_COLUMN_WISE,
                OBJECTIVE_SENSE_MINIMIZE,
                0.0,
                costs.as_ptr(),
                lower.as_ptr(),
                upper.as_ptr(),
                floors.as_ptr(),
                limits.as_ptr(),
                starts.as_ptr(),
                indices.as_ptr(),
                entries.as_ptr(),
            );
            checked(passed, "read the programme")?;
            checked(Highs_run(instance), "solve the programme")?;
            let status = Highs_getModelStatus(instance);
            if !accepted.contains(&status) {
                return Err(Error::Solver(format!("HiGHS ended with model status {status}")));
            }
            let values = solution.values.as_mut_ptr();
            let duals = solution.duals.as_mut_ptr();
            checked(
                Highs_getSolution(instance, values, null_mut(), null_mut(), duals),
                "give its solution",
            )?;
        }
        Ok(solution)
    }
}

impl Drop for Highs<'_> {
    fn drop(&mut self) {
        // SAFETY: the instance is live, and is not used again.
        unsafe { Highs_destroy(self.instance.as_ptr()) }
    }
}
