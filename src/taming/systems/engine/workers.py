"""Runs a compiled integrator over many initial conditions.

It uses every core, in time slices that are short enough to answer Ctrl-C.
"""

import math
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np

from taming.compiler.lanes import GROUPS, Machine
from taming.support.arguments import Array
from taming.support.memory import require_memory
from taming.support.progress import Progress, progress_bar
from taming.systems.engine.events import MOST_PIECES
from taming.systems.ensemble import Ensemble, Report

_SLICE = 0.02  # [s] A slice grows until it takes this long,
_FIRST_ROUNDS, _MOST_ROUNDS = 16, 4096  # within these bounds.
_LEAST_FOR_THREADS = 0.001  # [s] Work shorter than this is not worth starting a thread for.
_RECORDS = 1 << 17  # A slice ends early once it has written more records than this.
_RESULTS = 7  # The report's columns come before the final state.


@dataclass(frozen=True)
class Task:
    """The inputs of a compiled integrator, other than the starts and parameters.

    Attributes:
        span: What the register "left" holds at the start of a run.
        settings: The values of named registers.
        tables: Arrays that the machine reads, or fills by run.
        record: The columns of the table "records", if it appends to one. The first is the run.
    """

    machine: Machine
    reasons: tuple[str, ...]
    span: float
    settings: Mapping[str, float]
    tables: Mapping[str, Array]
    record: int = 0


@dataclass(frozen=True)
class EnsembleResult:
    """Each run's report and last state, and the records in the order of run and time."""

    report: Report
    final: Array
    records: Array


def execute(task: Task, ensemble: Ensemble) -> EnsembleResult:
    """Integrate every run of the ensemble to its end."""
    workers = _WorkerPool(task, ensemble)
    with progress_bar() as bar:
        workers.work(ensemble.progress or (lambda fraction: bar(fraction, "Integrating")))
    code, steps, rejected, evaluations = workers.results[:, :4].T.astype(np.int64, order="C")
    t, energy, error = workers.results[:, 4:_RESULTS].T
    report = Report(task.reasons, code, t, steps, rejected, evaluations, energy, error)
    return EnsembleResult(report, workers.results[:, _RESULTS:], workers.records())


class _Worker:
    """One thread's lanes."""

    def __init__(
        self, task: Task, groups: int, settings: Mapping[str, float], shared: Mapping[str, Array]
    ):
        self._machine = machine = task.machine
        self._groups, lanes = groups, GROUPS * machine.width
        room = np.zeros(machine.size * lanes + 8)
        aligned = room[-room.ctypes.data % 64 // 8 :][: machine.size * lanes]
        self.registers = aligned.reshape(machine.size, lanes)
        for name in settings.keys() & machine.rows.keys():
            self.registers[machine.rows[name]] = settings[name]
        # There is room for one more step in every lane. Only the written pages take memory.
        self._buffer = np.empty((_RECORDS + (2 * MOST_PIECES + 1) * lanes, task.record))
        self._recorded = np.zeros(1, np.int64)
        tables = {**shared, "records": self._buffer, "recorded": self._recorded}
        self._tables = np.array([tables[name].ctypes.data for name in machine.tables], np.uintp)
        self._rounds = _FIRST_ROUNDS
        self.records: list[Array] = []
        self.recorded = 0

    def run_slice(self) -> bool:
        """Integrate for one time slice, and return whether any run is unfinished."""
        start = time.perf_counter()
        registers, tables = self.registers.ctypes.data, self._tables.ctypes.data
        left = self._machine.run(registers, self._groups, tables, self._rounds)
        if time.perf_counter() - start < _SLICE:
            self._rounds = min(2 * self._rounds, _MOST_ROUNDS)
        if count := int(self._recorded[0]):
            self.records.append(self._buffer[:count].copy())
            self._recorded[0], self.recorded = 0, self.recorded + count
            self.registers[self._machine.rows["recorded"]] = 0.0
        return not left or count > _RECORDS


class _WorkerPool:
    """Workers that take runs from one queue. The calling thread is the first of them."""

    def __init__(self, task: Task, ensemble: Ensemble) -> None:
        self._task, self._ensemble = task, ensemble
        self.results = np.empty((len(ensemble), _RESULTS + ensemble.starts.shape[1]))
        self._taken = np.zeros(1, np.int64)
        self._tables = {**task.tables, "starts": ensemble.starts, "results": self.results}
        self._tables |= {"parameters": ensemble.parameters, "taken": self._taken}
        self._settings = {
            **task.settings,
            "runs": len(ensemble),
            "swept": len(ensemble.parameters) > 1,
            "1/tol": 1 / ensemble.tol,
            "max_steps": ensemble.max_steps,
            "max_step": ensemble.max_step,
            "room": _RECORDS,
        }
        self._groups = (
            min(GROUPS, -(-len(ensemble) // (ensemble.threads * task.machine.width))) or 1
        )
        self._workers: list[_Worker] = []
        self._cancelled = threading.Event()

    def work(self, progress: Progress) -> None:
        first, start = self._add_worker(), time.perf_counter()
        while more := first.run_slice():
            if time.perf_counter() - start > _LEAST_FOR_THREADS:
                break
        if more:
            self._share(first, progress)
        progress(1.0)

    def records(self) -> Array:
        pieces = [piece for worker in self._workers for piece in worker.records]
        if not pieces:
            return np.empty((0, self._task.record))
        rows = np.concatenate(pieces)
        for holder in (pieces, *(worker.records for worker in self._workers)):
            holder.clear()
        return rows[np.argsort(rows[:, 0], kind="stable")]

    def _share(self, first: _Worker, progress: Progress) -> None:
        waiting = len(self._ensemble) - int(self._taken[0])
        lanes = self._groups * self._task.machine.width
        helpers = min(self._ensemble.threads - 1, math.ceil(waiting / lanes))
        with ThreadPoolExecutor(max(1, helpers), "taming") as pool:
            try:
                busy: set[Future[None]] = {
                    pool.submit(self._help, self._add_worker()) for _ in range(helpers)
                }
                while first.run_slice():
                    self._report_progress(progress)
                while wait(busy, timeout=_SLICE).not_done:
                    self._report_progress(progress)
            finally:
                self._cancelled.set()
        for future in busy:
            future.result()

    def _add_worker(self) -> _Worker:
        self._workers.append(_Worker(self._task, self._groups, self._settings, self._tables))
        return self._workers[-1]

    def _help(self, worker: _Worker) -> None:
        while not self._cancelled.is_set() and worker.run_slice():
            pass

    def _report_progress(self, progress: Progress) -> None:
        """Report progress, and stop early if the records would outgrow the memory."""
        row, runs = self._task.machine.rows["left"], len(self._ensemble)
        ahead = sum(worker.registers[row].sum() for worker in self._workers)
        done = min(int(self._taken[0]), runs) - ahead / (self._task.span or 1)
        fraction = min(max(float(done) / runs, 0.0), 1.0)
        recorded = sum(worker.recorded for worker in self._workers)
        if recorded > 10_000 and fraction:
            expected = recorded / fraction
            cure = "Shorten the runs, limit `crossings`, or run them as a scene, which stores them."
            numbers = expected * (2 * self._task.record + 1)
            require_memory(numbers, f"About {expected:.2g} crossings", cure)
        progress(fraction)
