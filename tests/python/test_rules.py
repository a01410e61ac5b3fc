"""Faults in other forms than in tests/cases, look-alikes that are fine, and several faults at once."""

import textwrap

import pytest
from commands import skip_if_numbers_are_assigned_directly

# Each is the body of forward(self, x), with x of shape 4x8. Odd runs get large inputs, and even runs small.
MODEL = """
import logging, random
import numpy as np
from torch import arange

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(8, 8), nn.Linear(8, 8)
        self.register_buffer("total", torch.zeros(8))
        self.calls, self.kept, self.history = 0, None, []

    def remember(self, value):
        self.kept = value  # assignment

    def is_large(self, x):
        return bool(x.abs().mean() > 1)

    def forward(self, x):
        self.calls += 1
{body}

def inputs(run):
    return (torch.randn(4, 8, generator=torch.Generator().manual_seed(run)) * (4 if run % 2 else 0.1),)

def make():
    torch.manual_seed(0)
    random.seed(1)
    return Model().eval(), inputs(0)
"""

BODIES = {
    "branch below its read": """
        large = x.abs().mean().item() > 1
        x = self.a(x)
        if large:  # expect: data-dependent-branch
            x = self.b(x)
        return x""",
    "branch on a helper's answer": """
        if self.is_large(x):  # expect: data-dependent-branch
            return self.a(x)
        return self.b(x).relu()""",
    "branch that picks a constant": """
        scale = 0.5 if x.abs().mean() > 1 else 2.0  # expect: data-dependent-branch
        return x * scale""",
    "module chosen by a value": """
        return [self.a, self.b][int(x.abs().mean() > 1)](x)  # expect: data-dependent-branch""",
    "loop left by break": """
        for _ in range(20):
            x = x / 2
            if x.abs().max() < 0.05:  # expect: data-dependent-loop
                break
        return x""",
    "loop bound read earlier": """
        steps = 1 + int(x.abs().max())
        x = self.a(x)
        for _ in range(steps):  # expect: data-dependent-loop
            x = x.tanh()
        return x""",
    "loop over a list of values": """
        for keep in (x[:, 0].abs() > 1).tolist():  # expect: data-dependent-loop|data-dependent-branch
            if keep:
                x = x.sin()
        return x""",
    "number read and used again": """
        peak = x.abs().max().item()  # expect: host-sync
        half = peak / 2
        return self.a(x) / half""",
    "f-string": """
        logging.warning(f"mean {x.mean():.3f}")  # expect: host-sync
        return x + 1""",
    "logged by the library": """
        logging.warning("%s", x)  # expect: host-sync
        return x + 1""",
    "printed only sometimes": """
        if self.calls % 2:
            print(x.mean(), x)  # expect: host-sync
        return self.a(x)""",
    "numpy by way of cpu": """
        self.history.append(x.detach().cpu().numpy().mean())  # expect: host-sync
        return x + 1""",
    "moved to a literal cpu": """
        self.history.append(x.to("cpu").sum().item())  # expect: host-sync
        return x + 1""",
    "read under inference mode": """
        with torch.inference_mode():
            self.history.append(self.a(x).sum().item())  # expect: host-sync
            return F.one_hot(x.argmax(1), 8)""",
    "inverse": """
        return torch.linalg.inv(x @ x.T + torch.eye(4, device=x.device))  # expect: host-sync""",
    "validated distribution": """
        return torch.distributions.Normal(x, x.abs() + 1).rsample()  # expect: host-sync""",
    "mask used twice": """
        keep = x[:, 0] > 0
        first = x[keep]  # expect: dynamic-shape
        second = self.a(x)[keep]
        return (first + second).sum(0) / max(first.shape[0], 1)""",
    "unique, then a loop over it": """
        for value in x.round().unique():  # expect: dynamic-shape
            x = x + value
        return x""",
    "factory without a device": """
        return x + arange(8).to(x)  # expect: host-tensor""",
    "index list": """
        return x[:, [0, 2, 5]]  # expect: host-tensor""",
    "single element assigned": """
        x = x.clone()
        x[1, 2] = 3.0  # expect: host-tensor
        return x""",
    "changing list sent to the device": """
        return x * x.new_tensor([self.calls] * 8)  # expect: host-tensor""",
    "python random number": """
        return x * random.uniform(0.9, 1.1)  # expect: frozen-value""",
    "host scalar tensor that changes": """
        return x * torch.tensor(0.9**self.calls)  # expect: frozen-value""",
    "cursor used on several lines": """
        at = self.calls % 7
        self.total[at : at + 1] = x[0, :1]  # expect: frozen-value
        low = x[:, at]
        high = x[:, at + 1]
        return low + high + self.total[at]""",
    "shifted and shifted back": """
        shift = random.randint(1, 6)
        y = x.roll(shift, 1)  # expect: frozen-value
        return self.a(y).roll(-shift, 1)""",
    "loop on a flag": """
        done = False
        while not done:  # expect: data-dependent-loop
            x = x / 2
            done = bool(x.abs().max() < 0.05)
        return x""",
    "nan born in the backward pass": """
        with torch.enable_grad():
            total = self.a(x).relu().sqrt().sum()  # expect: non-finite
            total.backward()
        return total.detach()""",
    "rebound below the op": """
        state = self.total + x.mean(0)
        y = self.a(state)
        self.total = state  # expect: stale-state
        return y""",
    "rebound through data": """
        y = x - self.total
        self.total.data = x.mean(0)  # expect: stale-state
        return y""",
    "previous input kept": """
        y = x if self.kept is None else x - self.kept
        self.kept = x  # expect: stale-state
        return y""",
    "list that grows": """
        row = x.mean(0)
        self.history.append(row)  # expect: stale-state
        return torch.stack(self.history).mean(0)""",
    "cached from the first input": """
        if self.kept is None:
            scale = x.abs().amax(0)
            self.kept = scale  # expect: stale-state
        return x / self.kept""",
    "every other call": """
        if self.calls % 2 == 0:
            x = self.b(x)  # expect: host-control
        return self.a(x)""",
    "logging beside python state": """
        self.history.append(x.sum().item())  # expect: host-sync
        if self.calls % 2 == 0:
            x = x.relu()  # expect: host-control
        return x""",
    "numpy decides the trip count": """
        for _ in range(1 + np.random.default_rng(self.calls).integers(9)):
            x = x.tanh()  # expect: host-control
        return x""",
    "five causes in one pass": """
        x = x + torch.ones(8).to(x.device)  # expect: host-tensor
        print(x[0, 0])  # expect: host-sync
        x = x * (1 / self.calls)  # expect: frozen-value
        self.total = self.total + x.mean(0)  # expect: stale-state
        return x[x > 0].sum() + self.total  # expect: dynamic-shape""",
    "nan absorbed later": """
        root = x.sqrt()  # expect: non-finite
        return torch.where(x > 0, root * 2, 0.0)""",
    "row masked entirely": """
        masked = x.masked_fill(torch.ones_like(x, dtype=torch.bool), float("-inf")) + 1
        return masked.softmax(-1)  # expect: non-finite""",
    "overflow in half precision": """
        big = (x.abs() + 1).half() * 60000 * 2  # expect: non-finite
        return big - big""",
    "fine: infinite padding": """
        return F.pad(x, (1, 1), value=float("-inf")).add(1).amax(-1)""",
    "fine: host arithmetic that stays there": """
        count = int(torch.tensor(x.shape).prod()) + torch.arange(3).sum().item()
        self.history.append(torch.ones(2).tolist())
        return x / count * torch.sqrt(torch.tensor(8.0))""",
    "fine: rebound but never read": """
        self.kept = self.a(x)
        return self.kept.relu()""",
    "fine: cached from the input's shape": """
        if self.kept is None:
            self.kept = torch.ones_like(x).tril()
        return x * self.kept""",
    "fine: device from a parameter": """
        where = next(self.parameters()).device
        if where.type == "cpu":
            x = x + arange(8, device=where) + x.new_zeros(8).to(where, torch.float32)
        return x.repeat_interleave(2, 0).index_select(0, torch.randperm(8, device=x.device))""",
    "fine: sized in advance": """
        counts = torch.full((4,), 2, device=x.device)
        wide = x.repeat_interleave(counts, dim=0, output_size=8)
        inverse, _ = torch.linalg.inv_ex(wide + 50 * torch.eye(8, device=x.device))
        return inverse, x.histc(4, -1, 1), x.quantile(0.5)""",
    "fine: packed with lengths on the host": """
        packed = nn.utils.rnn.pack_padded_sequence(x[..., None], [8, 5, 3, 2], batch_first=True)
        return nn.utils.rnn.pad_packed_sequence(packed)[0]""",
    "fine: seeded inside the call": """
        torch.manual_seed(3)
        return F.dropout(x, 0.5, training=True)""",
}


def model_with(body):
    return MODEL.replace("{body}", textwrap.indent(textwrap.dedent(body), " " * 8))


@pytest.mark.parametrize("name", BODIES)
def test_rule(here, name):
    if name == "single element assigned":
        skip_if_numbers_are_assigned_directly()
    result = here.check_labelled(model_with(BODIES[name]))
    has_error = "expect:" in BODIES[name].replace("expect: non-finite", "")
    assert result["verdict"] == ("not-replayable" if has_error else "replayable")


def test_an_assignment_in_a_helper_is_found(here):
    body = """
        y = x if self.kept is None else x + self.kept
        self.remember(y.tanh())
        return y"""
    here.check_labelled(model_with(body).replace("# assignment", "# expect: stale-state"))


def test_a_loop_reports_its_trip_counts_and_deciding_tensor(here):
    result = here.check_labelled("""
        def count_down(n):
            while n.sum() > 0:  # expect: data-dependent-loop
                n = n - 1
            return n
        def inputs(run):
            return (torch.tensor([3 + run]),)
        def make():
            return count_down, inputs(0)
    """)
    message = result["findings"][0]["message"]
    assert "5 in capture, 6 in retrace 1, 7 in retrace 2 and 8 in retrace 3" in message
    assert "the result of gt" in message


def test_a_frozen_value_shows_its_values_and_a_sync_is_only_predicted(here):
    body = """
        print(x)  # expect: host-sync
        return x * (self.calls / 4)  # expect: frozen-value"""
    findings = {finding["rule"]: finding for finding in here.check_labelled(model_with(body))["findings"]}
    assert "0.75, 1, 1.25 and 1.5" in findings["frozen-value"]["message"]
    assert (findings["frozen-value"]["evidence"], findings["host-sync"]["evidence"]) == (
        "observed",
        "predicted",
    )


def test_notes_say_what_was_not_checked(here):
    body = """
        if x.isnan().any():  # expect: host-sync
            x = x.nan_to_num()
        if self.kept is None:
            self.kept = torch.ones(8, device=x.device)
        return F.dropout(x, 0.5, training=True), self.kept * 2"""
    notes = [f for f in here.check_labelled(model_with(body))["findings"] if f["severity"] == "note"]
    assert sorted(note["rule"] for note in notes) == [
        "device-rng",
        "lazy-setup",
        "not-checked",
        "not-checked",
    ]
    assert any("same way in every run" in note["message"] for note in notes)
    assert any(note["message"].startswith("output.1 did not depend") for note in notes)


def test_looking_in_pdb_is_a_sync_and_adds_no_ops(here):
    here.write("""
        calls = []
        def forward(x):
            calls.append(None)
            y = x.sin()
            if len(calls) == 4:
                breakpoint()
            return y + 1
        def make():
            return forward, (torch.randn(3),)
    """)
    result = here.check(input="p y\np (y * 2).sum().item()\nc\n")
    assert [(finding["rule"], "debugger" in finding["message"]) for finding in result["findings"]] == [
        ("host-sync", True)
    ]
    assert {run["ops"] for run in result["runs"]} == {2}


def test_a_read_inside_a_custom_op_is_found(here):
    here.check_labelled("""
        @torch.library.custom_op("example::normalise", mutates_args=())
        def normalise(x: torch.Tensor) -> torch.Tensor:
            return x / x.abs().max().item()  # expect: host-sync
        def make():
            return normalise, (torch.randn(5),)
    """)


def test_inputs_that_change_shape_are_named(here):
    result = here.check_labelled("""
        def forward(x):
            return x.relu().sum(0)  # expect: dynamic-shape
        def inputs(run):
            return (torch.randn(2 + run, 3),)
        def make():
            return forward, inputs(0)
    """)
    assert "inputs have other shapes" in result["findings"][0]["message"]


@pytest.mark.parametrize("setting", ["capturable=True", "fused=True"])
def test_the_fix_for_adam_works(here, setting):
    result = here.check_labelled(f"""
        def make():
            model = nn.Linear(4, 2)
            optimizer = torch.optim.Adam(model.parameters(), lr=torch.tensor(0.1), {setting})
            def step(x):
                optimizer.zero_grad()
                model(x).square().mean().backward()
                optimizer.step()
            return step, (torch.randn(3, 4),)
    """)
    assert all(
        run["replay"]["exact"] and run["replay"]["compared_outputs"] >= 8 for run in result["runs"][2:]
    )


def test_a_kernel_that_wobbles_in_its_last_bit_is_rounding(here):
    here.write("""
        import itertools
        calls = itertools.count()
        @torch.library.custom_op("example::total", mutates_args=())
        def total(x: torch.Tensor) -> torch.Tensor:
            return x.roll(next(calls), 1).cumsum(1)[:, -1].clone() + x.roll(next(calls), 1).sum(1)
        def make():
            torch.manual_seed(0)
            return (lambda x: total(x).tanh()), (torch.randn(64, 500) / 30,)
    """)
    result = here.check()
    assert result["verdict"] == "replayable"
    [note] = result["findings"]
    assert (note["rule"], note["severity"]) == ("numeric-mismatch", "note")
    assert "float64" in note["message"] and "noise" in note["message"]


def test_a_wrong_op_is_found_even_if_the_outputs_hide_it(here):
    here.check_labelled("""
        calls = []
        @torch.library.custom_op("example::drift", mutates_args=())
        def drift(x: torch.Tensor) -> torch.Tensor:
            calls.append(None)
            return x + len(calls)
        def forward(x):
            y = drift(x.sin())  # expect: numeric-mismatch
            return y * 0
        def make():
            return forward, (torch.randn(5),)
    """)
