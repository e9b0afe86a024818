"""Share fits among threads, or among the workers of an enclosing `joblib.parallel_config`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from boostcore._base.threads import Threads, count_threads
from boostcore._tuning.task import Task

Result = TypeVar("Result")
_CELLS_AT_ONCE = 2**24  # each fit has copies of the table, and a large one keeps many threads busy by itself


def share_out(
    function: Callable[..., Result], task: Task, jobs: Sequence[tuple[Any, ...]]
) -> Iterator[Result]:
    """`function(task, *job)` for each job, in order."""
    import joblib

    if joblib.effective_n_jobs(None) > 1:  # its workers already fill the processors
        n_workers, n_threads = None, task.parameters.n_jobs or 1
    else:
        n_cpus = count_threads(task.parameters.n_jobs)
        n_workers = max(1, min(n_cpus, len(jobs), _CELLS_AT_ONCE // max(1, task.data.training.X.size)))
        n_threads = n_cpus // n_workers
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    return_as = "generator" if backend.supports_return_generator else "list"  # multiprocessing does not
    parallel = joblib.Parallel(n_workers, prefer="threads", return_as=return_as, batch_size=1)
    yield from parallel(joblib.delayed(_work)(function, n_threads, task, *job) for job in jobs)


def _work(function: Callable[..., Result], n_threads: int, *arguments: Any) -> Result:
    with Threads(n_threads):
        return function(*arguments)
