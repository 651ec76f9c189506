//! Every choice of how a query reaches its answer. No route changes an answer beyond rounding.

use std::ops::RangeInclusive;

use super::driver::{Wanted, Waves};
use super::model::Aim;

/// A Gram matrix of this many rows costs too little to weigh.
pub const CHEAP_GRAM: usize = 64;
/// The most rows of a Gram matrix, which then takes 512 MiB.
const LARGEST_GRAM: usize = 8192;
/// With more samples for each feature, scoring by the samples is as fast as by the Gram matrix.
const GRAM_ROWS_A_FEATURE: usize = 6;
/// A Gram matrix pays if there is a query for every so many samples.
const GRAM_ROWS_A_QUERY: usize = 12;
/// The Gram matrices of a gallery may take as much as its samples do in float32, and always this.
const GRAM_BYTES: usize = 256 << 20;
/// A hull is centred when its samples are this many times longer than they are spread. Nearer the
/// origin they are used as they lie, at a cost of two digits at most.
const FAR_FROM_ORIGIN: f64 = 10.0;
/// With fewer features a bound costs as much as a solve, and with more its sums would overflow.
const SCANNED_FEATURES: RangeInclusive<usize> = 16..=32_768;
/// Among this few classes a scan leaves most to be opened, in several waves. If a class has more
/// entries than the cache holds, reading it once a wave then costs more than the scan saves.
const FEW_CLASSES: usize = 16;
const CACHED_ENTRIES: usize = 1 << 20;
/// A class's span is a tighter bound than its vertices while it has this many features a sample.
const SPAN_FEATURES_A_SAMPLE: usize = 8;
/// A ridge keeps the nearest point close to that of the span. Then the span is tighter up to this
/// many samples, past which its basis takes too long to find.
const LARGEST_RIDGED_SPAN: usize = 256;
/// The 8-bit matrix product takes as long for one query as for 32, and pays from this many.
const BATCHED_QUERIES: usize = 8;
/// Outside these, converting to float32 costs more than it saves, or loses too many digits.
const SCREENED_FEATURES: RangeInclusive<usize> = 64..=16_384;
/// So it is for a class that fewer queries than this have opened.
const SCREENED_QUERIES: usize = 48;
/// The most queries in a block when every distance is wanted.
const BLOCK_QUERIES: usize = 256;
/// A search opens each class for few of its queries, so it takes more to share the reading of one.
const SEARCHED_QUERIES: usize = 1024;
/// The bytes that the searches of a wave should stay under.
const WAVE_BYTES: usize = 64 << 20;
/// The same for a block's shortlist, which at worst takes so many bytes for each query and class.
const SHORTLIST_BYTES: usize = 256 << 20;
const PENDING_BYTES: usize = 6;
/// About the bytes of a search, beside its inner products with the samples.
const SEARCH_BYTES: usize = 768;

/// Choices that a test or a benchmark makes in the place of the rules here.
#[derive(Debug, Clone, Copy, Default)]
pub struct Forced {
    pub gram: Option<bool>,
    pub centred: Option<bool>,
    pub scanned: Option<bool>,
    pub spanned: Option<bool>,
    pub screened: Option<bool>,
}

/// The most samples with which a class keeps its Gram matrix. The smallest classes come first.
///
/// `sizes` may leave out the classes up to [`CHEAP_GRAM`]. `queries` is `None` if unknown.
pub fn gram_limit(
    mut sizes: Vec<usize>,
    rows: usize,
    features: usize,
    queries: Option<usize>,
    forced: Forced,
) -> usize {
    if let Some(keeps_gram) = forced.gram {
        return if keeps_gram { usize::MAX } else { 0 };
    }
    let by_queries = queries.map_or(usize::MAX, |queries| GRAM_ROWS_A_QUERY * (queries + 1) - 1);
    let limit = LARGEST_GRAM.min(GRAM_ROWS_A_FEATURE * features).min(by_queries);
    let mut budget = GRAM_BYTES.max(rows * features * size_of::<f32>());
    sizes.sort_unstable();
    for size in sizes.into_iter().take_while(|&size| size <= limit) {
        match budget.checked_sub(size * size * size_of::<f64>()) {
            Some(left) => budget = left,
            None => return CHEAP_GRAM.max(size - 1),
        }
    }
    CHEAP_GRAM.max(limit)
}

/// Whether a hull with these mean squares of its samples and of their mean is centred first.
pub(crate) fn is_centred(mean_square: f64, square_of_mean: f64, forced: Forced) -> bool {
    let variance = mean_square - square_of_mean;
    forced.centred.unwrap_or(variance * FAR_FROM_ORIGIN.powi(2) < mean_square)
}

/// Whether classes of this many features get the 8-bit sketch that the scan reads.
pub(crate) fn is_sketched(features: usize, forced: Forced) -> bool {
    SCANNED_FEATURES.contains(&features)
        || forced.scanned == Some(true) && features < *SCANNED_FEATURES.end()
}

/// Whether a class is sketched by a basis of its span, and not by its samples.
pub(crate) fn is_spanned(samples: usize, features: usize, has_ridge: bool, forced: Forced) -> bool {
    let is_small = samples * SPAN_FEATURES_A_SAMPLE <= features;
    forced.spanned.unwrap_or(is_small || has_ridge && samples <= LARGEST_RIDGED_SPAN.min(features))
}

/// Whether the scan multiplies this many queries at once.
pub(crate) fn is_batched(queries: usize) -> bool {
    // The matrix product asks rayon for threads, which outside a pool would start the global one.
    queries >= BATCHED_QUERIES && rayon::current_thread_index().is_some()
}

/// Whether a class that may be screened for this many queries is.
pub(crate) fn is_screened(queries: usize, forced: Forced) -> bool {
    forced.screened.unwrap_or(queries >= SCREENED_QUERIES)
}

/// What a route depends on.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Gallery {
    pub classes: usize,
    pub features: usize,
    /// The samples of the largest class.
    pub largest: usize,
    pub has_bounds: bool,
}

/// How a search goes through a gallery.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Route {
    /// Whether the classes are bounded before any is opened.
    pub is_scanned: bool,
    pub block_queries: usize,
    pub waves: Waves,
}

impl Route {
    pub fn choose(gallery: Gallery, wanted: Wanted, forced: Forced) -> Self {
        let can_prune = wanted.count < gallery.classes;
        let is_few_and_large =
            gallery.classes <= FEW_CLASSES && gallery.largest * gallery.features > CACHED_ENTRIES;
        let is_scanned =
            gallery.has_bounds && forced.scanned.unwrap_or(can_prune && !is_few_and_large);
        let is_screened = forced.screened.unwrap_or(can_prune && !wanted.needs_distances)
            && SCREENED_FEATURES.contains(&gallery.features);

        // Without bounds, all classes are opened at once. With them, all may be on the shortlist.
        let first = if is_scanned { wanted.count } else { gallery.classes };
        let search_bytes = SEARCH_BYTES + gallery.largest.min(LARGEST_GRAM) * size_of::<f64>();
        let by_waves = WAVE_BYTES / (first * search_bytes);
        let by_shortlists = SHORTLIST_BYTES / (gallery.classes * PENDING_BYTES);
        // A region's searches hold whole vectors, and with no bounds all of them are open at once.
        let most = if gallery.has_bounds { SEARCHED_QUERIES } else { BLOCK_QUERIES };
        let block_queries = by_waves.min(by_shortlists).clamp(1, most);
        let waves = Waves {
            first,
            most: WAVE_BYTES / (block_queries * search_bytes),
            aim: if is_screened { Aim::Screening } else { Aim::Ranking },
        };
        Self { is_scanned, block_queries, waves }
    }

    /// The queries in a block when every distance is wanted. Classes then take turns.
    pub fn block_queries_for_all(largest: usize) -> usize {
        let search_bytes = SEARCH_BYTES + largest.min(LARGEST_GRAM) * size_of::<f64>();
        (WAVE_BYTES / search_bytes).clamp(1, BLOCK_QUERIES)
    }
}
