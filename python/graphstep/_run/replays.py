"""What is logged at each replay of a graph."""

from dataclasses import dataclass

from graphstep._run import log, stacks
from graphstep._run.input_variables import InputVariables
from graphstep._run.kept_outputs import KeptOutputs
from graphstep._run.optimizer_settings import OptimizerSettings
from graphstep._run.variables import running_tables


@dataclass
class WatchedGraph:
    """A graph whose capture was not recorded has no probes, and only its replays are logged."""

    id: int
    on_gpu: bool = True
    inputs: InputVariables | None = None
    outputs: KeptOutputs | None = None
    settings: OptimizerSettings | None = None

    def before_replay(self) -> None:
        if not log.current().is_open():
            return
        with log.best_effort("check this replay"):
            frames, tables = stacks.current_frames(), running_tables()
            if self.inputs:
                self.inputs.log_changes(tables, frames)
            if self.outputs:
                self.outputs.mark_references(tables, frames)
            event = log.current().replay(self.id, self.on_gpu)
            if self.outputs:
                self.outputs.note_replay(event, frames)
            if self.settings:
                self.settings.log_changes()
