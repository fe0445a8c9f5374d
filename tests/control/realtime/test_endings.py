"""However a run on hardware ends, the robot is stopped once, and the samples are kept."""

import contextlib
import gc
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import taming
from taming.adapters.formats.run_folder import RunWriter
from taming.control.realtime.link import HardwareLink


def doing(action, hardware, hold, count=3):
    """Return a controller that calls `action` once the robot has had `count` commands."""

    def law(state, goal):
        if len(hardware.commands) == count:
            action()
        return hold.torque(state, goal)

    return law


def fail(*_):
    raise OSError("broken")


@pytest.fixture
def send():
    """Give a signal its default action, and return what raises it if the run has taken it over."""
    before = {}

    def prepare(name):
        number = getattr(signal, name)
        default = signal.default_int_handler if name == "SIGINT" else signal.SIG_DFL
        before[number] = signal.signal(number, default)

        def press():
            assert callable(signal.getsignal(number)), f"{name} would end this process"
            signal.raise_signal(number)

        return press

    yield prepare
    for number, handler in before.items():
        signal.signal(number, handler)


def test_a_completed_run_stops_the_robot_and_leaves_the_process_as_it_was(operate, hardware, hold):
    def process():
        handler = signal.getsignal(signal.SIGTERM)
        return sys.getswitchinterval(), gc.get_freeze_count(), threading.active_count(), handler

    before, during = process(), []
    operate(doing(lambda: during.extend(process()), hardware, hold))
    assert hardware.was_stopped_after(10)
    assert process() == before
    assert during[0] < 1e-4
    assert during[1] > before[1]


def test_an_error_of_the_controller_stops_the_robot(operate, hardware, hold, tmp_path):
    with pytest.raises(OSError, match="broken") as ended:
        operate(doing(fail, hardware, hold), folder=tmp_path)
    assert hardware.was_stopped_after(3)
    for run in (ended.value.run, taming.load_run(tmp_path)):
        assert (run.status, run.message, run.timing.steps, len(run.t)) == ("failed", "broken", 3, 4)


@pytest.mark.parametrize("method", ["enable", "read", "command"])
def test_an_error_of_the_driver_stops_the_robot(operate, hardware, method):
    setattr(hardware, method, fail)
    with pytest.raises(OSError, match="broken"):
        operate()
    assert hardware.calls.count("stop") == 1
    assert hardware.calls[-1] == "stop"


@pytest.mark.parametrize(
    "name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP", "SIGUSR1", "SIGUSR2", "SIGXCPU"]
)
def test_a_signal_stops_the_robot(operate, hardware, hold, send, name):
    with pytest.raises(KeyboardInterrupt if name == "SIGINT" else SystemExit) as ended:
        operate(doing(send(name), hardware, hold))
    assert hardware.was_stopped_after(3)
    assert ended.value.run.status == "interrupted"
    assert name == "SIGINT" or ended.value.code == 128 + getattr(signal, name)


def test_ctrl_c_stops_the_robot_where_it_would_have_killed_the_process(
    operate, hardware, hold, send
):
    press = send("SIGINT")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Programs with a Qt window often do this.
    with pytest.raises(KeyboardInterrupt):
        operate(doing(press, hardware, hold))
    assert hardware.was_stopped_after(3)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("count", [0, 3])
def test_a_signal_that_the_controller_swallows_still_ends_the_run(
    operate, hardware, hold, send, name, count
):
    press = send(name)

    def swallow():
        with contextlib.suppress(BaseException):
            press()

    with pytest.raises(KeyboardInterrupt if name == "SIGINT" else SystemExit):
        operate(doing(swallow, hardware, hold, count))
    assert hardware.was_stopped_after(count) if count else hardware.was_never_enabled()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGTSTP"])
def test_no_signal_cuts_the_stop_short(operate, hardware, send, name):
    press, stop = send(name), hardware.stop
    hardware.stop = lambda: (press(), stop())
    with pytest.raises((KeyboardInterrupt, SystemExit)):
        operate()
    assert hardware.was_stopped_after(10)


def test_ctrl_c_before_each_try_to_stop_neither_skips_it_nor_puts_it_after_the_disk(
    operate, hardware, monkeypatch, send, tmp_path
):
    press, stop, calls = send("SIGINT"), HardwareLink.stop, hardware.calls
    monkeypatch.setattr(HardwareLink, "stop", lambda *given: (press(), stop(*given)))
    monkeypatch.setattr(RunWriter, "finish", lambda *_: calls.append("write"))
    with pytest.raises(KeyboardInterrupt):
        operate(folder=tmp_path)
    assert calls[-3:] == ["command", "stop", "write"]


@pytest.mark.parametrize("ending", ["completed", "error", "signal"])
def test_a_stop_that_fails_outranks_any_other_ending(operate, hardware, hold, send, ending):
    press = send("SIGINT") if ending == "signal" else lambda: None
    hardware.stop = lambda: (press(), fail())
    controller = doing(lambda: 1 / 0, hardware, hold) if ending == "error" else hold
    with pytest.raises(taming.UnreachableError, match=r"emergency stop.*broken") as ended:
        operate(controller)
    assert ("ZeroDivisionError" in str(ended.value)) == (ending == "error")
    assert ended.value.run.status == "failed"


def test_a_run_off_the_main_thread_warns_that_signals_will_not_stop_it(operate, hardware):
    with pytest.warns(taming.RunWarning, match="main thread"), ThreadPoolExecutor(1) as pool:
        pool.submit(operate).result()
    assert hardware.was_stopped_after(10)


def test_a_disk_that_hangs_delays_neither_a_command_nor_the_stop(
    operate, hardware, monkeypatch, tmp_path
):
    stopped, write, stop, waits = threading.Event(), RunWriter.catch_up, hardware.stop, []
    hardware.stop = lambda: (stop(), stopped.set())

    def hang(writer, batches):
        waits.append(stopped.wait(0 if False in waits else 30))
        write(writer, batches)

    monkeypatch.setattr(RunWriter, "catch_up", hang)
    operate(duration=0.35, folder=tmp_path)
    assert set(waits) == {True}
    assert len(taming.load_run(tmp_path).t) == 351


def test_a_disk_that_fills_ends_the_run_and_keeps_the_samples(
    operate, hardware, hold, monkeypatch, tmp_path
):
    failures = threading.Semaphore(0)

    def full(*_):
        failures.release()
        raise taming.InputError("The disk is full.")

    def await_two_failures():
        assert failures.acquire(timeout=60)
        assert failures.acquire(timeout=60)

    monkeypatch.setattr(RunWriter, "catch_up", full)
    with (
        pytest.raises((taming.InputError, AssertionError)) as ended,
        pytest.warns(taming.RunWarning, match="full"),
    ):
        operate(doing(await_two_failures, hardware, hold, 200), duration=1, folder=tmp_path)
    assert str(ended.value) == "The disk is full."
    assert hardware.was_stopped_after(len(hardware.commands))
    assert 100 <= len(hardware.commands) == len(ended.value.run.t) - 1 <= 201
