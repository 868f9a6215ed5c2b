import os
import signal

os.environ["HF_HUB_OFFLINE"] = "1"  # no test downloads anything
os.environ["HF_DATASETS_OFFLINE"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"  # beside another test, a second thread waits for its core

import hypothesis
import matplotlib
import pytest
import tiny
import torch
from huggingface_hub import constants

from seqreach.commands import cli

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
hypothesis.settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(autouse=True)
def subnormal_floats():
    """A job that runs in this process flushes them to zero, which Hypothesis refuses."""
    yield
    torch.set_flush_denormal(False)


@pytest.fixture(autouse=True)
def signal_handlers():
    """Such a job also takes over the signals to stop."""
    before = {stop: signal.getsignal(stop) for stop in (signal.SIGTERM, signal.SIGINT)}
    yield
    for stop, handler in before.items():
        signal.signal(stop, handler)


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="session", autouse=True)
def away_from_the_users_files(tmp_path_factory):
    """No test or fixture may see the checkout's results/, or the user's unfinished commands."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("session"))
        patch.setenv("HF_HOME", constants.HF_HOME)
        patch.setenv("MPLCONFIGDIR", matplotlib.get_cachedir())
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, request):
    """A file names its model's folder without a path, so `verify` looks for it here."""
    monkeypatch.chdir(tmp_path)
    if "model_folder" in request.fixturenames:
        folder = request.getfixturevalue("model_folder")
        (tmp_path / folder.name).symlink_to(folder)
    return tmp_path


@pytest.fixture
def command(capsys):
    """Run the command line in this process: (exit status, standard output, standard error)."""

    def run(*arguments):
        capsys.readouterr()
        try:
            status = cli.main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
