"""When to retrain. Handed the situation, it does no I/O."""

from typing import NamedTuple

from foldin.settings import Settings

_FEWEST_AT_FIRST = 100


class Situation(NamedTuple):
    ratings: int | None  # of the current snapshot, if there is one
    new_events: int
    age_hours: float
    idle_minutes: float  # since the last promotion or rejection
    drift: str | None
    paused: bool


class Decision(NamedTuple):
    due: bool
    why: str


def decide(settings: Settings, now: Situation) -> Decision:
    if now.paused:
        return Decision(False, "paused by a rollback; foldin resume ends that")
    trigger = _trigger(settings, now)
    if trigger is None and now.ratings is None:
        return Decision(False, f"a first snapshot needs {_FEWEST_AT_FIRST} events in the log")
    if trigger is None:
        share = now.new_events / (now.ratings or 1)
        return Decision(
            False, f"{share:.1%} new ratings; retrain_after is {settings.retrain_after:.1%}"
        )
    if now.idle_minutes < settings.cool_down_minutes:
        return Decision(False, f"cooling down for {settings.cool_down_minutes:g} minutes")
    return Decision(True, trigger)


def _trigger(settings: Settings, now: Situation) -> str | None:
    if now.ratings is None:
        return "first snapshot" if now.new_events >= _FEWEST_AT_FIRST else None
    if not now.new_events:
        return None  # the same ratings would give the same model
    if now.drift is not None:
        return f"drift: {now.drift}"
    share, count = now.new_events / now.ratings, settings.retrain_after_events
    if share >= settings.retrain_after or (count and now.new_events >= count):
        return f"{now.new_events:,} new events ({share:.1%})"
    if settings.retrain_after_hours and now.age_hours >= settings.retrain_after_hours:
        return f"{now.age_hours:.3g} hours old"
    return None
