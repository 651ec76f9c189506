//! Sets whose squared distance from a class is the mean of their frames'.

use super::block::Block;
use super::model::{Aim, ClassModel, Search};
use crate::{Result, Run, Stopping};

/// Set `i` has the rows of `block` from `offsets[i]` up to `offsets[i + 1]`.
pub(super) struct Tracks<'a> {
    pub block: &'a Block<'a>,
    pub offsets: &'a [usize],
}

/// A model of single vectors, as a model of sets.
pub(super) struct FrameMean<Model>(pub Model);

fn root_mean_square(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(|value| value * value).sum::<f64>() / count).sqrt()
}

fn pool_bounds<State>(search: &mut Search<Vec<Search<State>>>) {
    let frames = &search.state;
    search.lower = search.lower.max(root_mean_square(frames.iter().map(|frame| frame.lower)));
    search.upper = root_mean_square(frames.iter().map(|frame| frame.upper));
}

impl<'a, Model: ClassModel<Block<'a>>> ClassModel<Tracks<'a>> for FrameMean<Model> {
    type State = Vec<Search<Model::State>>;
    const STAGES: usize = Model::STAGES;

    fn batch(&self) -> usize {
        usize::MAX
    }

    fn open(
        &self,
        tracks: &Tracks<'a>,
        rows: &[usize],
        aim: Aim,
        stopping: Stopping,
        run: &Run,
    ) -> Result<Vec<Search<Self::State>>> {
        let frames_of = |&set: &usize| tracks.offsets[set]..tracks.offsets[set + 1];
        let frames: Vec<usize> = rows.iter().flat_map(frames_of).collect();
        let mut opened = self.0.open(tracks.block, &frames, aim, stopping, run)?.into_iter();
        let search_of = |set: &usize| {
            let frames = opened.by_ref().take(frames_of(set).len()).collect();
            let mut search = Search::new(*set, f64::INFINITY, frames);
            pool_bounds(&mut search);
            search
        };
        Ok(rows.iter().map(search_of).collect())
    }

    fn refine(
        &self,
        stage: usize,
        tracks: &Tracks<'a>,
        searches: &mut [&mut Search<Self::State>],
        run: &Run,
    ) -> Result<()> {
        let mut frames: Vec<_> = searches.iter_mut().flat_map(|search| &mut search.state).collect();
        run.map(frames.chunks_mut(self.0.batch()), |batch| {
            self.0.refine(stage, tracks.block, batch, run)
        })?;
        searches.iter_mut().for_each(|search| pool_bounds(search));
        Ok(())
    }
}
