"""Holds what a GPU did against the op table, the virtual GPU and the labels."""

from dataclasses import dataclass, field


@dataclass
class Comparison:
    title: str
    compared: int = 0
    # By the row's id, which begins with its job's name.
    disagreements: dict[str, str] = field(default_factory=dict)
    # By reason, how many rows say nothing either way.
    left_out: dict[str, int] = field(default_factory=dict)

    def add(self, identity: str, disagreement: str | None) -> None:
        self.compared += 1
        if disagreement:
            self.disagreements[identity] = disagreement

    def leave_out(self, reason: str) -> None:
        self.left_out[reason] = self.left_out.get(reason, 0) + 1
