import functools
import os

# Tests run side by side, and the references computed here must use as many threads as the engine.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["PYTHONPATH"] = os.pathsep.join(
    [*filter(None, [os.environ.get("PYTHONPATH")]), os.path.join(os.path.dirname(__file__), "startup")]
)

import pytest
from commands import Workspace
from debugging import Debugged
from engine_client import Engine


@pytest.fixture
def here(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """A folder with model.gstep, a capture of a small network. Tests must leave both as they are."""
    workspace = Workspace(tmp_path_factory.mktemp("saved"))
    workspace.write("""
        def make():
            torch.manual_seed(0)
            model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(inplace=True), nn.Linear(8, 2))
            return model.eval(), (torch.randn(3, 4),)
    """)
    workspace.run("check", "model.py:make", "-o", "model.gstep", status=0)
    return workspace


@pytest.fixture(scope="session")
def engine():
    """One engine serves many tests, since starting PyTorch takes longer than most of them."""
    with Engine() as started:
        yield started


@pytest.fixture
def debug(engine, here):
    return functools.partial(Debugged, engine, here)
