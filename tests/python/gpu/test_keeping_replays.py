"""On a GPU, replays are copied and measured on streams, and looked at later."""

import kept_replays
import pytest
from commands import needs_cuda_build


@pytest.mark.parametrize(
    "check",
    [
        kept_replays.check_training,
        kept_replays.check_serving,
        kept_replays.check_non_finite,
        pytest.param(kept_replays.check_compiled, marks=needs_cuda_build),
    ],
)
def test_kept_replays_give_what_the_program_saw(here, device, check):
    check(here, device.python)


def test_a_replay_is_searched_with_the_weights_that_it_had(here, device):
    source = """
        x, weight = torch.full((4,), -1.0, device="cuda"), nn.Parameter(torch.ones(4, device="cuda"), False)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = (x * weight).sqrt()  # expect: non-finite
        graph.replay()
        weight.copy_(y)
    """
    here.run_labelled(source, status=0, python=device.python)
