//! The driver on classes whose distances are a table, with bounds that close in stage by stage.

use super::*;
use crate::search::shortlist::Bounds;

/// Each query's distance from one class.
struct Column<'a>(&'a [f64]);

/// The share by which the bounds are off after each number of stages.
const GAPS: [f64; 3] = [0.5, 0.05, 0.0];

fn bound(search: &mut Search<()>, distance: f64, stages: usize) {
    search.lower = search.lower.max(distance * (1.0 - GAPS[stages]));
    search.upper = distance * (1.0 + GAPS[stages]);
}

impl ClassModel<()> for Column<'_> {
    type State = ();
    const STAGES: usize = 2;

    fn batch(&self) -> usize {
        3
    }

    fn open(
        &self,
        _: &(),
        rows: &[usize],
        _: Aim,
        _: Stopping,
        _: &Run,
    ) -> Result<Vec<Search<()>>> {
        let mut searches: Vec<_> = rows.iter().map(|&row| Search::new(row, 0.0, ())).collect();
        searches.iter_mut().for_each(|search| bound(search, self.0[search.query], 0));
        Ok(searches)
    }

    fn refine(
        &self,
        stage: usize,
        _: &(),
        searches: &mut [&mut Search<()>],
        _: &Run,
    ) -> Result<()> {
        searches.iter_mut().for_each(|search| bound(search, self.0[search.query], stage + 1));
        Ok(())
    }
}

/// Searches `table`, which has a row for each class, with first bounds that are off by `gap`.
fn search(table: &[Vec<f64>], gap: f64, wanted: Wanted, run: &Run) -> Neighbours {
    let n_queries = table[0].len();
    let mut halves = [(); 2].map(|()| Shortlist::new(n_queries, wanted));
    for (class, distances) in table.iter().enumerate() {
        let scaled = |factor: f64| distances.iter().map(move |d| (d * factor).powi(2) as f32);
        let lowers: Vec<f32> =
            scaled(1.0 - gap).map(|square| square.next_down().max(0.0)).collect();
        let uppers: Vec<f32> = scaled(1.0 + gap).map(f32::next_up).collect();
        let bounds = Bounds { first_query: 0, unit: 1.0, lowers: &lowers, uppers: &uppers };
        halves[class % 2].offer(class, bounds);
    }
    let [even, odd] = halves;
    let class = |class: usize| Column(&table[class]);
    let driver = Driver { queries: &(), n_queries, class, stopping: Stopping::EXACT, run };
    let waves = Waves { first: wanted.count, most: 16, aim: Aim::Ranking };
    driver.nearest(even.merge(odd), wanted, waves).unwrap()
}

#[test]
fn finds_the_wanted_classes_and_their_ties() {
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..300 {
        let classes = rng.usize(1..60);
        let mut distance = || f64::from(rng.u8(0..40));
        let table: Vec<Vec<f64>> =
            (0..classes).map(|_| (0..11).map(|_| distance()).collect()).collect();
        let slack = [0.0, 50.5][rng.usize(..2)];
        let wanted = Wanted { count: rng.usize(1..=classes.min(6)), slack, needs_distances: true };
        let found = search(&table, rng.f64(), wanted, &Run::sequential());
        for (query, neighbours) in found.iter().enumerate() {
            let mut expected: Vec<_> = (0..classes)
                .map(|class| Neighbour { class, distance: table[class][query] })
                .collect();
            expected.sort_by(|left, right| left.distance.total_cmp(&right.distance));
            let limit = expected[wanted.count - 1].distance.powi(2) + slack;
            expected.retain(|neighbour| neighbour.distance.powi(2) <= limit);
            assert_eq!(*neighbours, expected);
        }
    }
}

#[test]
fn does_no_more_work_than_the_bounds_leave() {
    let table: Vec<Vec<f64>> = [10.0, 1.0, 1.5, 30.0, 2.5].map(|distance| vec![distance]).into();
    let wanted = Wanted { count: 1, slack: 0.0, needs_distances: false };
    // Tight bounds decide alone. Loose ones need the leader solved, and the second class opened.
    for (gap, opened, solved) in [(0.1, 0, 0), (0.5, 2, 2)] {
        let run = Run::sequential();
        assert_eq!(search(&table, gap, wanted, &run)[0][0].class, 1);
        let counts = run.counters().totals();
        assert_eq!((counts.opened, counts.solved), (opened, solved));
    }
}
