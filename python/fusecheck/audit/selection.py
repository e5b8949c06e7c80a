"""Chooses a few small calls of an operation that differ from one another."""

from typing import Any

from fusecheck.audit.recording import Cost, Recording

_USUAL_CALLS = 3
_MORE_CALLS = 6  # if each brings a dtype, a flag or a mode that no other has
_MOST_CALLS = 10  # if each brings a combination of booleans that no other has


class Selection:
    def __init__(self) -> None:
        self.kept: dict[str, tuple[Cost, set[Any]]] = {}  # by form

    def _features_without(self, form: str) -> set[Any]:
        return {f for other, (_, own) in self.kept.items() if other != form for f in own}

    def rival_of(self, call: Recording) -> str | None:
        """The form whose call this one replaces: its own if there is room, and None for none."""
        if call.form not in self.kept:
            news = call.features - self._features_without("") if call.cost[0] <= 0 else set()
            most = _MOST_CALLS if call.flags in news else _MORE_CALLS if news else _USUAL_CALLS
            if len(self.kept) < most:
                return call.form
        # Only a much cheaper call, so that few are ever copied.
        rivals = [
            form
            for form, (cost, features) in self.kept.items()
            if (call.cost[0], 2 * call.cost[1] + 1) <= cost
            and (form == call.form or call.form not in self.kept)
            and (cost[0] > 0 or features <= call.features | self._features_without(form))
        ]
        return max(rivals, key=lambda form: self.kept[form][0], default=None)

    def keep(self, call: Recording, rival: str) -> None:
        self.kept.pop(rival, None)
        self.kept[call.form] = call.cost, call.features if call.cost[0] <= 0 else set()
