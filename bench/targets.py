"""What a row must reach. A target's `ratio` is None if something that it needs was not measured."""

from dataclasses import dataclass

from results import OURS, Result


@dataclass(frozen=True)
class Faster:
    """At least `factor` times as fast as `peer`, or as the best peer.

    Without the peer that it `needs`, the best of the others would flatter.
    """

    factor: float
    peer: str | None = None
    needs: str | None = None

    def __str__(self) -> str:
        return f"≥ {self.factor:g} × {self.peer or 'best'}"

    def ratio(self, result: Result) -> float | None:
        return None if self.needs in result.absent else result.speedup(self.peer)

    def holds(self, ratio: float, _: Result) -> bool:
        return ratio >= self.factor


@dataclass(frozen=True)
class NearPeer:
    """At most `factor` times the time of `peer`, or of the best peer."""

    factor: float
    peer: str | None = None

    def __str__(self) -> str:
        return f"≤ {self.factor:g} × {self.peer or 'best'}"

    def ratio(self, result: Result) -> float | None:
        speedup = result.speedup(self.peer)
        return speedup and 1 / speedup

    def holds(self, ratio: float, _: Result) -> bool:
        return ratio <= self.factor


@dataclass(frozen=True)
class NearFloor:
    """At most `factor` times the time that it takes to copy the bytes that must move."""

    factor: float

    def __str__(self) -> str:
        return f"≤ {self.factor:g} × floor"

    def ratio(self, result: Result) -> float | None:
        return result.over_floor()

    def holds(self, ratio: float, _: Result) -> bool:
        return ratio <= self.factor


@dataclass(frozen=True)
class NearLaunch:
    """For work so small that an empty kernel counts. The ratio is our time over the bound."""

    floors: float = 0
    microseconds: float = 0

    def __str__(self) -> str:
        more = f"{self.floors:g} × floor" if self.floors else f"{self.microseconds:g}"
        return f"≤ launch + {more}"

    def ratio(self, result: Result) -> float | None:
        if OURS not in result.times or result.floor is None or "launch_us" not in result.figures:
            return None
        bound = result.figures["launch_us"] + self.floors * result.floor + self.microseconds
        return result.times[OURS] / bound

    def holds(self, ratio: float, _: Result) -> bool:
        return ratio <= 1


@dataclass(frozen=True)
class NearLimit:
    """At least `share` of the rate at which frames can be supplied at all."""

    share: float

    def __str__(self) -> str:
        return f"≥ {self.share:g} × limit"

    def ratio(self, result: Result) -> float | None:
        over = result.over_floor()
        return over and 1 / over

    def holds(self, ratio: float, _: Result) -> bool:
        return ratio >= self.share


@dataclass(frozen=True)
class Soon:
    """A frame takes at most `milliseconds` longer than the limit. The ratio is that excess."""

    milliseconds: float

    def __str__(self) -> str:
        return f"≤ limit + {self.milliseconds:g} ms"

    def ratio(self, result: Result) -> float | None:
        over = result.over_floor()
        return (over - 1) * result.floor / 1e3 if over and result.floor else None

    def holds(self, ratio: float, _: Result) -> bool:
        return ratio <= self.milliseconds


@dataclass(frozen=True)
class Within:
    microseconds: float

    def __str__(self) -> str:
        return f"≤ {self.microseconds:g} µs"

    def ratio(self, result: Result) -> float | None:
        return result.times[OURS] / self.microseconds if OURS in result.times else None

    def holds(self, ratio: float, _: Result) -> bool:
        return ratio <= 1


@dataclass(frozen=True)
class Prompt:
    """No frame is dropped, and 99 in 100 are ready within `milliseconds`."""

    milliseconds: float
    up_seconds: float | None = None

    def __str__(self) -> str:
        start = f"all up in {self.up_seconds:g} s, " if self.up_seconds else ""
        return f"{start}none dropped, p99 ≤ {self.milliseconds:g} ms"

    def ratio(self, result: Result) -> float | None:
        return result.figures["p99_ms"] / self.milliseconds if result.figures else None

    def holds(self, ratio: float, result: Result) -> bool:
        is_up = self.up_seconds is None or result.figures["up_seconds"] <= self.up_seconds
        return is_up and ratio <= 1 and result.figures["dropped"] == 0


@dataclass(frozen=True)
class Lossless:
    """The ratio is the share of the frames that was dropped."""

    def __str__(self) -> str:
        return "none dropped"

    def ratio(self, result: Result) -> float | None:
        is_known = result.figures and not result.wrong
        return result.figures["dropped"] / result.figures["frames"] if is_known else None

    def holds(self, ratio: float, _: Result) -> bool:
        return ratio == 0


@dataclass(frozen=True)
class Linear:
    """Ten times the batch takes at most ten times the time and the memory, which stays flat.

    Two runs of one pipeline differ by some percent, for which the bounds leave room.
    """

    factor: float = 10.5
    drift: float = 0.01

    def __str__(self) -> str:
        return f"≤ {self.factor:g} ×, drift ≤ {self.drift:.0%}"

    def ratio(self, result: Result) -> float | None:
        """The growth of whichever grows most."""
        figures = result.figures
        kinds = ["time_us", "device_mib", "host_mib"] if figures else []
        return max((figures[f"tenfold_{kind}"] / figures[kind] for kind in kinds), default=None)

    def holds(self, ratio: float, result: Result) -> bool:
        return ratio <= self.factor and result.figures["drift"] <= self.drift


Target = (
    Faster
    | NearPeer
    | NearFloor
    | NearLaunch
    | NearLimit
    | Soon
    | Within
    | Prompt
    | Lossless
    | Linear
)


def verdict(target: Target, result: Result) -> bool | None:
    """Whether the target holds, or None if that is not known."""
    ratio = target.ratio(result)
    return None if ratio is None else target.holds(ratio, result)
