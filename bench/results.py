"""What a run measured, as it is saved."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

OURS = "ours"


@dataclass
class Result:
    """One row. Times are in microseconds, for a call or for a frame."""

    times: dict[str, float] = field(default_factory=dict)
    wrong: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    floor: float | None = None
    figures: dict[str, float] = field(default_factory=dict)

    def add(self, contender: str, time: float | None) -> None:
        """Keep the best of a peer's variants. No time means that the result was wrong."""
        name = contender.partition(":")[0]
        if time is None:
            self.wrong.append(name)
        else:
            self.times[name] = min(time, self.times.get(name, time))

    def by_speed(self) -> list[str]:
        return sorted(self.times, key=self.times.__getitem__)

    def best_peer(self) -> str | None:
        return next((name for name in self.by_speed() if name != OURS), None)

    def speedup(self, peer: str | None = None) -> float | None:
        """How many times as fast as that peer, or as the best one, we are."""
        theirs, ours = self.times.get(peer or self.best_peer() or ""), self.times.get(OURS)
        return theirs / ours if theirs and ours else None

    def over_floor(self) -> float | None:
        ours = self.times.get(OURS)
        return ours / self.floor if ours and self.floor else None


@dataclass
class Run:
    """`conditions` gives each suite's hardware and versions, and `results` each row's figures."""

    conditions: dict[str, str] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)

    def has_ours(self, row: str) -> bool:
        result = self.results.get(row, Result())
        return OURS not in result.wrong and (
            OURS in result.times or bool(result.figures.keys() - {"launch_us"})
        )

    def card(self) -> str:
        return self.conditions["kernels"].partition(",")[0]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = json.loads(path.read_text(encoding="utf-8-sig"))
        results = {name: Result(**fields) for name, fields in saved["results"].items()}
        return cls(saved["conditions"], results)
