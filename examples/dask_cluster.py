"""Predict over an array that no worker could hold, and search a grid, on a Dask cluster.

Needs ``dask[array,distributed]``. For many machines, give `Client` the address of your scheduler.
"""

from typing import Any

import dask
import dask.array as da
import joblib
import numpy as np
from dask.distributed import Client, LocalCluster, WorkerPlugin, get_worker
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV

from nearhull import NearestSubspace

WORKER_BYTES = 600_000_000
BLOCKS, BLOCK_ROWS = 64, 20_000


def read_block(index: int) -> NDArray[np.float64]:
    """Noisy digits, in the place of one file of a large store."""
    rng = np.random.default_rng(index)
    return rng.choice(load_digits().data, BLOCK_ROWS) + 8 * rng.random((BLOCK_ROWS, 64))


class HeldModel(WorkerPlugin):
    """Keeps a model on every worker. Dask would drop the spare copies of a scattered one."""

    name = "model"

    def __init__(self, model: Any) -> None:
        self.model = model


def predict(block: NDArray[np.float64]) -> Any:
    """The labels of one block."""
    return get_worker().plugins["model"].model.predict(block)


def main() -> None:
    X, y = load_digits(return_X_y=True)
    # Dask shares out the cores, so each task keeps to one.
    search = GridSearchCV(NearestSubspace(n_jobs=1), {"n_components": [2, 5, 10, 20]})
    cluster = LocalCluster(
        host="127.0.0.1",
        dashboard_address=None,
        n_workers=2,
        threads_per_worker=1,
        memory_limit=WORKER_BYTES,
    )
    with cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask", n_jobs=-1):
            scores = search.fit(X, y).cv_results_["mean_test_score"]
        print(f"Best of the grid: {search.best_params_}, at {search.best_score_:.1%}")

        blocks = map(dask.delayed(read_block), range(BLOCKS))
        queries = da.concatenate([da.from_delayed(b, (BLOCK_ROWS, 64), float) for b in blocks])
        # Each worker gets the model once, also one that joins later.
        client.register_plugin(HeldModel(search.best_estimator_))
        labels = queries.map_blocks(predict, drop_axis=1, meta=y[:0]).compute()
        print(f"Labelled {queries.nbytes / 1e6:.0f} MB on workers of {WORKER_BYTES / 1e6:.0f} MB")

    search.fit(X, y)
    alone = np.concatenate([search.predict(read_block(index)) for index in range(BLOCKS)])
    np.testing.assert_array_equal(scores, search.cv_results_["mean_test_score"])
    np.testing.assert_array_equal(labels, alone)
    print("One process gives the same answers")


if __name__ == "__main__":
    main()
