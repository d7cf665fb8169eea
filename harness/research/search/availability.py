"""Which engineers can work at present, so that one's outage does not stop the others.

- One with no link that may work, or with no judge that is independent of it, gets no candidate.
- One whose call fails is passed over, and rests for a generation. Each further failure doubles the rest.
  After a rest it gets one candidate at a time, until it answers.
- If every engineer's last call has failed, none is passed over. They take the lanes in turn, and a call
  waits or fails as that of a lone engineer does.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from harness.events.stream import inform
from harness.research.roles import Roles
from harness.routing.dispatcher import Dispatcher
from harness.routing.policies import independent

_LONGEST_REST_GENERATIONS = 16


class Availability:
    """Follows each engineer's failures, and tells the dispatcher whose to pass over."""

    def __init__(self, roles: Roles, dispatcher: Dispatcher, width: int) -> None:
        self.names = [name for name in roles.engineers if dispatcher.is_set_up(name)]
        """The engineers that have a link's key or program."""
        self._roles = roles
        self._dispatcher = dispatcher
        self._width = width
        self._failures_in_a_row = Counter[str]()
        self._rest_left = Counter[str]()
        """How many more candidates must end before it gets another."""
        self._told: set[tuple[str, str]] = set()
        self._update_dispatcher()

    def count_outcome(self, engineer: str, *, has_answered: bool) -> None:
        """Note that one of an engineer's candidates has ended."""
        self._rest_left -= Counter(self.names)
        if has_answered:
            self._failures_in_a_row[engineer] = 0
            self._rest_left[engineer] = 0
        else:
            generations = min(2 ** self._failures_in_a_row[engineer], _LONGEST_REST_GENERATIONS)
            self._failures_in_a_row[engineer] += 1
            self._rest_left[engineer] = generations * self._width
        self._update_dispatcher()

    def is_resting(self, engineer: str) -> bool:
        """Whether its last call failed, and the others go on without it for now."""
        return self._rest_left[engineer] > 0 and engineer in self._dispatcher.replaceable

    def ready(self, in_flight: Mapping[str, int]) -> list[str]:
        """List those that may take a candidate now. `in_flight` has every engineer, in the order to keep."""
        self._update_dispatcher()
        failures = self._failures_in_a_row
        able = [name for name in in_flight if self._is_able(name)]
        if all(failures[name] for name in able):
            return sorted(able, key=lambda name: failures[name] + in_flight[name])

        def is_ready(name: str) -> bool:
            if not failures[name]:
                return name in able
            # Only a call can show that a fault has passed, even one that should not.
            return not (self._rest_left[name] or in_flight[name]) and self._can_be_judged(name)

        return list(filter(is_ready, in_flight))

    def judge_lacking_for(self, proposer: str, co_authors: frozenset[str] = frozenset()) -> str | None:
        """Name a judge that has working links, but none independent of this proposer and those vendors."""
        may_work = self._dispatcher.links_that_may_work
        likely_link = next(iter(may_work(proposer)), None)
        if likely_link is None:
            return None
        author = replace(likely_link, vendors=likely_link.vendors | co_authors)
        for judge in self._roles.judges:
            links = may_work(judge.role) if judge.policy.independent_of == "engineer" else []
            if links and not any(independent(link, author) for link in links):
                return judge.role
        return None

    def say_left_out(self, engineer: str, why: str) -> None:
        """Tell the user, once for each reason, that an engineer gets no candidates."""
        if len(self.names) > 1 and (engineer, why) not in self._told:
            self._told.add((engineer, why))
            inform("an engineer is left out", why, role=engineer)

    def _update_dispatcher(self) -> None:
        able = set(filter(self._is_able, self.names))
        is_any_working = not all(self._failures_in_a_row[name] for name in able)
        # The last one that works is passed over too, if there is another to try again.
        self._dispatcher.replaceable = {
            name for name in self._roles.engineers if is_any_working and able - {name}
        }

    def _is_able(self, engineer: str) -> bool:
        return bool(self._dispatcher.links_that_may_work(engineer)) and self._can_be_judged(engineer)

    def _can_be_judged(self, engineer: str) -> bool:
        judge = self.judge_lacking_for(engineer)
        if judge:
            self.say_left_out(engineer, f"no link of the {judge} that works is independent of it")
        return judge is None
