"""Standing in for a launcher: a group of one rank for code that needs one, or one imitated rank of many."""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from graphstep import _compat, _native, _virtual_gpu
from graphstep._distributed import membership, sync_batch_norm, variables
from graphstep._distributed.probes import is_ready_for
from graphstep._patches import Replacements
from graphstep._placement import Function


class Listener:
    def variables_supplied(self) -> None: ...
    def joined(self) -> None: ...
    def leaving(self) -> None: ...


def _wrap(replaced: Replacements, name: str, wrap: Callable[[Function], Function]) -> None:
    """Also where PyTorch's own modules have imported it by name."""
    original = getattr(dist.distributed_c10d, name)
    wrapper = functools.wraps(original)(wrap(original))
    for module_name, module in list(sys.modules.items()):
        is_near = module_name.startswith(("torch.distributed", "torch.nn.parallel"))
        if is_near and getattr(module, "__dict__", {}).get(name) is original:
            replaced.set(module, name, wrapper)


def _leaving_objects_as_they_are(original: Function) -> Function:
    """Their pickles cannot be made up, so only a barrier stands in their place."""
    signature = inspect.signature(original)
    return lambda *args, **kwargs: dist.barrier(signature.bind(*args, **kwargs).arguments.get("group"))


def _without_nccl_group(original: Function) -> Function:
    """Given a device, it would open one of NCCL's groups of calls, which gloo does not have."""
    return lambda group=None, device=None, async_ops=False: original(group, None, async_ops)


def _note_backend(group: Any, is_for_nccl: bool) -> None:
    if isinstance(group, dist.ProcessGroup):
        (membership.nccl_groups.add if is_for_nccl else membership.nccl_groups.discard)(group.group_name)


def _is_only_nccl(backend: object) -> bool:
    return str(backend).lower() in ("nccl", "cuda:nccl")


def _reporting_completion(original: Function) -> Function:
    def is_completed(work: Any) -> Any:
        if has_ended := original(work):
            _native.note_collective_completed()
        return has_ended

    return is_completed


class Groups:
    """For the rest of the process's life. With `on_cpu`, gloo takes the place of NCCL."""

    def __init__(self, world_size: int, rank: int, on_cpu: bool, listener: Listener) -> None:
        self._world_size, self._rank, self._on_cpu, self._listener = world_size, rank, on_cpu, listener
        self._init_process_group = dist.init_process_group
        self._had_group = self._supplied_variables = self._supplied_unasked = False
        self._until_joined, lasting = Replacements(), Replacements()
        _wrap(self._until_joined, "_get_default_group", self._supplying)
        _wrap(lasting, "init_process_group", self._joining)
        _wrap(lasting, "new_group", self._keeping_the_backend)
        _wrap(lasting, "destroy_process_group", self._leaving)
        work = _compat.c10d().Work
        lasting.set(work, "is_completed", _reporting_completion(work.is_completed))
        if on_cpu:
            _wrap(lasting, "_coalescing_manager", _without_nccl_group)
        if world_size == 1:
            variables.supply_when_missed(self._supply_variables)
            return
        membership.stand_in = "imitated"
        os.environ.update(variables.for_rank(rank, world_size))
        for name in ("broadcast_object_list", "scatter_object_list", "recv_object_list", "monitored_barrier"):
            _wrap(lasting, name, _leaving_objects_as_they_are)

    def _may_stand_in(self) -> bool:
        is_worker = torch.utils.data.get_worker_info() is not None
        return not is_worker and (self._world_size > 1 or not variables.has_launcher())

    def _supply_variables(self) -> None:
        if self._may_stand_in() and not (self._had_group and not membership.stand_in):
            for name, value in variables.for_rank(0, 1).items():
                os.environ.setdefault(name, value)
            self._supplied_variables, membership.stand_in = True, "supplied"
            self._listener.variables_supplied()

    def supply(self) -> None:
        self._join(self._alone({}), is_for_nccl=False)
        self._supplied_unasked = True

    def _supplying(self, original: Function) -> Function:
        def default_group() -> Any:
            lacks_group = not dist.is_initialized() and not self._had_group
            if (
                lacks_group
                and self._may_stand_in()
                and (self._world_size > 1 or not is_ready_for(ValueError))
            ):
                self.supply()
            return original()

        return default_group

    def _joining(self, original: Function) -> Function:
        signature = inspect.signature(original)

        def init_process_group(*args: Any, **kwargs: Any) -> None:
            asked = dict(signature.bind(*args, **kwargs).arguments)
            if self._supplied_unasked and dist.is_initialized():
                dist.destroy_process_group()
            self._supplied_unasked = False
            is_for_nccl = _is_only_nccl(asked.get("backend") or "nccl")
            if self._needs_stand_in(asked):
                asked = self._alone(asked)
            else:
                membership.stand_in = ""
            self._join(asked, is_for_nccl)

        return init_process_group

    def _needs_stand_in(self, asked: dict[str, Any]) -> bool:
        if self._world_size > 1:
            return True
        if not self._may_stand_in() or asked.get("world_size", -1) > 1:
            return False
        by_variables = asked.get("store") is None and asked.get("init_method") in (None, "env://")
        would_fail = by_variables and variables.lacks_rendezvous()
        return self._supplied_variables or (would_fail and not is_ready_for(ValueError))

    def _alone(self, asked: dict[str, Any]) -> dict[str, Any]:
        """What makes a group that meets nobody."""
        backend = asked.get("backend")
        if self._world_size > 1:
            _compat.register_fake_backend()
            backend, asked = "fake", {}
        elif backend in (None, "mpi"):
            has_nccl = not self._on_cpu and dist.is_nccl_available() and torch.cuda.device_count() > 0
            backend = "cpu:gloo,cuda:nccl" if has_nccl else "gloo"
        membership.stand_in = membership.stand_in or "supplied"
        place = {"rank": self._rank, "world_size": self._world_size}
        store = _compat.c10d().HashStore()
        return asked | place | {"backend": backend, "store": store, "init_method": None}

    def _usable(self, asked: dict[str, Any]) -> dict[str, Any]:
        if self._on_cpu:
            asked.pop("device_id", None)
        is_for_cuda = "nccl" in str(asked.get("backend")).lower() or (
            not dist.is_initialized() and not asked.get("backend")
        )
        if (self._on_cpu and is_for_cuda) or self._world_size > 1:
            asked.pop("pg_options", None)
            asked["backend"] = "fake" if self._world_size > 1 else "gloo"
        return asked

    def _join(self, asked: dict[str, Any], is_for_nccl: bool) -> None:
        _native.call_unrecorded(self._init_process_group, (), self._usable(asked))
        _note_backend(dist.group.WORLD, is_for_nccl)
        if self._on_cpu and not self._had_group:
            sync_batch_norm.allow_on_cpu(Replacements())
        self._had_group = True
        self._until_joined.undo()
        membership.current()
        self._listener.joined()
        membership.watch_collectives()

    def _keeping_the_backend(self, original: Function) -> Function:
        signature = inspect.signature(original)

        def new_group(*args: Any, **kwargs: Any) -> Any:
            asked = dict(signature.bind(*args, **kwargs).arguments)
            backend = asked.get("backend")
            group = original(**self._usable(asked))
            inherited = getattr(dist.group.WORLD, "group_name", "") in membership.nccl_groups
            _note_backend(group, _is_only_nccl(backend) if backend else inherited)
            return group

        return new_group

    def _leaving(self, original: Function) -> Function:
        def destroy_process_group(group: Any = None) -> None:
            if dist.is_initialized() and group in (None, dist.group.WORLD):
                self._listener.leaving()
            original(group)

        return destroy_process_group


def supply_for_check(world_size: int, rank: int, on_cpu: bool) -> None:
    if dist.is_available():
        groups = Groups(world_size, rank, on_cpu or _virtual_gpu.is_active(), Listener())
        # A target seldom starts the group itself, but may ask whether there is one.
        if world_size > 1:
            groups.supply()
