"""Random programs of streams, events, frees, pools and replays, and what their legal orders compute.

It shares no code with the rules. A tensor has two halves, and a value is the hash of how it was computed.
"""

import random
from collections import defaultdict
from dataclasses import dataclass, field

STREAMS, HALF, HALF_BYTES = range(3), 64, 256
# How often each precaution is left out, if it is.
NEGLECT = {"wait": 0.1, "wait for pool": 0.7, "clone": 0.8, "join": 0.5, "free": 0.6, "keep": 0.5}
PRELUDE = f"""import json, torch
streams = [torch.cuda.default_stream(), torch.cuda.Stream(), torch.cuda.Stream()]
branch, pool, addresses = torch.cuda.Stream(), torch.cuda.graph_pool_handle(), {{}}
halves = [slice(None, {HALF}), slice({HALF}, None)]
def note(**tensors): addresses.update({{name: tensor.data_ptr() for name, tensor in tensors.items()}})
"""


def both(name):
    return [(name, 0), (name, 1)]


@dataclass
class Kernel:
    reads: list
    writes: list
    # In a graph, the positions of the kernels that it follows.
    after: list = field(default_factory=list)


class RandomProgram:
    """A careless one now and then leaves out one kind of precaution, so that no other fault hides it."""

    def __init__(self, seed, is_careless):
        self.random = random.Random(seed)
        self.neglected = list(NEGLECT)[seed % len(NEGLECT)] if is_careless else None
        self.lines, self.steps, self.count = PRELUDE.splitlines(), [], 0
        # The stream on which each tensor was made, and each stream's last use of each half.
        self.made_on, self.uses = {}, defaultdict(dict)
        self.graphs, self.in_graphs = [], set()
        for _ in range(3):
            self.make()
        self.capture()
        self.capture()
        actions = [self.make, self.compute, self.free, self.capture, self.replay, self.read]
        for action in self.random.choices(actions, [2, 4, 4, 1, 4, 2], k=14):
            action()
        self.add("torch.cuda.synchronize()", ("synchronize", STREAMS))
        for name in self.made_on:
            self.add(f"{name}.tolist()", ("launch", 0, [Kernel(both(name), [])]))
        self.lines.append("print(json.dumps(addresses))")

    def add(self, line, *steps):
        self.lines.append(line)
        self.steps += steps

    def name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def takes_care(self, precaution):
        return precaution != self.neglected or self.random.random() >= NEGLECT[precaution]

    def wait(self, stream, other, event):
        way = self.random.choice(["event"] * 4 + ["stream", "host"])
        if way == "event":
            self.add(f"streams[{stream}].wait_event({event})", ("wait", stream, event))
        elif way == "stream":
            now = self.name("now")
            self.add(
                f"streams[{stream}].wait_stream(streams[{other}])",
                ("record", other, now),
                ("wait", stream, now),
            )
        else:
            self.add(f"{event}.synchronize()", ("wait", "host", event))

    def launch(self, stream, line, kernels, shared=()):
        """`shared` stands for memory that no variable shows, such as a pool."""
        writes = {half for kernel in kernels for half in kernel.writes} | set(shared)
        used = sorted({half for kernel in kernels for half in kernel.reads} | writes)
        needed = {
            (other, event, half[0] == "pool")
            for half in used
            for (other, was_write), event in self.uses[half].items()
            if other != stream and (was_write or half in writes)
        }
        for other, event, is_pool in sorted(needed):
            if self.takes_care("wait for pool" if is_pool else "wait"):
                self.wait(stream, other, event)
        event = self.name("event")
        self.add(f"with torch.cuda.stream(streams[{stream}]): {line}", ("launch", stream, kernels))
        self.add(f"{event} = streams[{stream}].record_event()", ("record", stream, event))
        for half in used:
            self.uses[half][stream, half in writes] = event

    def new_tensor(self, stream, code, reads):
        name = self.name("tensor")
        self.made_on[name] = stream
        self.steps.append(("allocate", name))
        self.launch(stream, f"{name} = {code}; note({name}={name})", [Kernel(reads, both(name))])

    def make(self):
        self.new_tensor(self.random.choice(STREAMS), f"torch.rand({2 * HALF}, device='cuda')", [])

    def some_half(self):
        return self.random.choice(list(self.made_on)), self.random.randrange(2)

    def compute(self):
        source, target = self.some_half(), self.some_half()
        line = "{}[halves[{}]].add_({}[halves[{}]])".format(*target, *source)
        self.launch(self.random.choice(STREAMS), line, [Kernel([source, target], [target])])

    def read(self):
        half, stream = self.some_half(), self.random.choice(STREAMS)
        self.launch(stream, "{}[halves[{}]].tolist()".format(*half), [Kernel([half], [])])
        self.steps.append(("synchronize", [stream]))

    def free(self):
        names = [name for name in self.made_on if name not in self.in_graphs or not self.takes_care("keep")]
        if len(self.made_on) < 3 or not names:
            return
        name = self.random.choice(names)
        owner, recorded = self.made_on.pop(name), []
        for (stream, _), event in sorted(use for half in both(name) for use in self.uses[half].items()):
            if stream != owner and self.takes_care("free"):
                if self.random.random() < 0.5:
                    self.wait(owner, stream, event)
                else:
                    self.add(f"{name}.record_stream(streams[{stream}])")
                    recorded.append(stream)
        self.add(f"del {name}", ("free", name, recorded))
        # Its block is likely to be given out again.
        self.new_tensor(owner, f"torch.rand({2 * HALF}, device='cuda')", [])

    def capture(self):
        source, (state, side) = self.random.choice(list(self.made_on)), self.some_half()
        graph, first, second = self.name("graph"), self.name("first"), self.name("second")
        kept, dropped = self.random.sample([first, second], 2)
        is_shared, joins_early = self.random.random() < 0.8, self.takes_care("join")
        join = "    torch.cuda.current_stream().wait_stream(branch)"
        self.add(f"{graph} = torch.cuda.CUDAGraph()", ("synchronize", STREAMS))
        self.lines += [
            f"with torch.cuda.graph({graph}, pool={'pool' if is_shared else None}):",
            f"    {first} = {source}.sin()",
            "    branch.wait_stream(torch.cuda.current_stream())",
            f"    with torch.cuda.stream(branch): {state}[halves[{side}]].add_({first}[halves[0]])",
            join if joins_early else "",
            f"    {second} = {first} * {source}",
            join,
            f"    note({first}={first}, {second}={second}); del {dropped}",
        ]
        kernels = [
            Kernel(both(source), both(first)),
            Kernel([(state, side), (first, 0)], [(state, side)], [0]),
            Kernel(both(first) + both(source), both(second), [1] if joins_early else [0]),
        ]
        self.graphs.append((graph, kernels, kept, [("pool", 0)] * is_shared))
        self.in_graphs |= {source, state}

    def replay(self):
        chosen = self.random.choices(self.graphs, k=2)
        pending = []
        for graph, kernels, output, shared in chosen:
            stream = self.random.choice(STREAMS)
            self.steps.append(("wait", stream, graph))
            self.launch(stream, f"{graph}.replay()", kernels, shared)
            self.steps.append(("record", stream, graph))
            # Another graph of the pool may write where the output lies, so reading it counts as a use.
            pending.append((stream, f"{output}.clone()", both(output) + shared))
            while pending and self.takes_care("clone"):
                self.new_tensor(*pending.pop())
        for clone in pending:
            self.new_tensor(*clone)

    @property
    def source(self):
        return "\n".join(self.lines) + "\n"

    def kernels_and_order(self, addresses):
        """Each launched kernel, its stream, and the set of those that must end before it begins."""
        launched, streams, events, held_back = [], defaultdict(set), defaultdict(set), {}
        for kind, *details in self.steps:
            if kind == "launch":
                stream, kernels = details
                first, earlier = len(launched), streams[stream] | streams["host"]
                for kernel in kernels:
                    launched.append(
                        (kernel, stream, earlier | {first + position for position in kernel.after})
                    )
                streams[stream] = earlier | set(range(first, len(launched)))
            elif kind == "record":
                events[details[1]] = set(streams[details[0]])
            elif kind == "wait":
                streams[details[0]] |= events[details[1]]
            elif kind == "synchronize":
                streams["host"] = streams["host"].union(*(streams[stream] for stream in details[0]))
            elif kind == "free":
                held_back[addresses[details[0]]] = set().union(*(streams[stream] for stream in details[1]))
            else:
                # After `record_stream`, the allocator has seen those streams get past the free.
                streams["host"] |= held_back.pop(addresses[details[0]], set())
        return launched

    def some_order_changes_a_result(self, addresses):
        launched = self.kernels_and_order(addresses)
        intended = results(launched, range(len(launched)), lambda half: half)

        def address_of(half):
            return addresses[half[0]] + half[1] * HALF_BYTES

        orders = (self.random_order(launched) for _ in range(40))
        return any(results(launched, order, address_of) != intended for order in orders)

    def random_order(self, launched):
        """One stream lags as far as it may."""
        done, slow = {}, self.random.choice(STREAMS)
        while len(done) < len(launched):
            ready = [
                n for n, (_, _, earlier) in enumerate(launched) if n not in done and earlier <= done.keys()
            ]
            done[self.random.choice([n for n in ready if launched[n][1] != slow] or ready)] = None
        return list(done)


def results(launched, order, place_of):
    """What the host reads."""
    memory, read = {}, {}
    for number in order:
        kernel = launched[number][0]
        value = hash((number, *(memory.get(place_of(half)) for half in kernel.reads if half[0] != "pool")))
        memory.update({place_of(half): hash((value, half[1])) for half in kernel.writes})
        read.update({} if kernel.writes else {number: value})
    return read
