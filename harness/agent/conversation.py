"""What a model has been told in one call, and the summary with which a new conversation begins.

A conversation is only ever added to, since providers sign reasoning together with all that came before it.
"""

from collections.abc import Sequence
from dataclasses import replace

from harness.adapters.links import Link
from harness.adapters.messages import PastTurn
from harness.agent.working_copy import WorkingCopy
from harness.contracts.brief import Brief, as_data
from harness.templates import render
from harness.text import both_ends, clip, one_line

_STEPS_IN_SUMMARY = 40
_THOUGHT_LIMIT = 500
_ARGUMENTS_LIMIT = 200
_RESULT_LIMIT = 400
_DIFF_LIMIT = 20_000


class Conversation:
    """The turns on the current link, and a line for each step on any link."""

    def __init__(self, brief: Brief, instructions: str, copy: WorkingCopy) -> None:
        self._brief = brief
        self._instructions = instructions
        self._copy = copy
        self._steps: list[str] = []
        self._allowance = ""
        self._opening: Brief | None = None
        self.link: Link | None = None
        self.turns: list[PastTurn] = []

    def opening_for(self, link: Link) -> Brief:
        """The brief that opened this conversation, or for another link, the one that would open the next."""
        if self._opening and link == self.link:
            return self._opening
        summary = self._summary(is_applied=True, allowance=self._allowance)
        return replace(self._brief, body=self._brief.body + self._instructions + summary)

    def single_reply_brief(self, *, has_own_tools: bool) -> Brief:
        """The brief for a link that takes none of our tools. An agent CLI goes on from the copy."""
        if not self._steps:
            return self._brief
        agent = replace(self._brief.agent, workspace=self._copy.as_it_stands(), follow_up=None)
        if evaluate := agent.evaluate:
            earlier = dict(self._copy.changes)
            agent = replace(agent, evaluate=lambda changes, cases: evaluate(earlier | changes, cases))
        return replace(
            self._brief,
            body=self._brief.body + self._summary(is_applied=has_own_tools, allowance=""),
            agent=agent if has_own_tools else self._brief.agent,
        )

    def move_to(self, link: Link) -> None:
        """Note which link has replied. Call it before the reply's tools change the copy."""
        if link != self.link:
            self._opening = self.opening_for(link)
            self.link = link
            self.turns = []

    def end(self) -> None:
        """Make the next turn begin a new conversation."""
        self._opening = None
        self.link = None
        self.turns = []

    def append(self, turn: PastTurn, *, text: str, allowance: str) -> None:
        """Add a turn, in which the model wrote `text`. What it is told next ends with `allowance`."""
        self._allowance = allowance
        self._steps += _describe(turn, text)
        if not turn.results:
            self.turns.append(replace(turn, reminder=f"{turn.reminder}\n\n{allowance}"))
            return
        # In a result and not in a message of its own, at which some chat templates drop earlier reasoning.
        *earlier, last = turn.results
        last = replace(last, text=f"{last.text.rstrip()}\n\n{allowance}")
        self.turns.append(replace(turn, results=[*earlier, last]))

    def _summary(self, *, is_applied: bool, allowance: str) -> str:
        if not self._steps:
            return ""
        diff = self._copy.diff()
        return render(
            "agent",
            "summary.j2",
            steps=as_data("steps", "\n".join(self._steps[-_STEPS_IN_SUMMARY:])),
            diff=diff and as_data("changes", clip(diff, _DIFF_LIMIT)),
            is_applied=is_applied,
            allowance=allowance,
        )


def _describe(turn: PastTurn, text: str) -> Sequence[str]:
    lines = [f"- said: {one_line(text, _THOUGHT_LIMIT)}"] if text.strip() else []
    for result in turn.results:
        call = f"{one_line(result.call.name)} {one_line(result.call.arguments, _ARGUMENTS_LIMIT)}"
        # A file can be read again, and a few hundred characters of it would only mislead.
        is_file = result.call.name == "read" and not result.is_error
        lines.append(f"- {call}" if is_file else f"- {call} gave: {both_ends(result.text, _RESULT_LIMIT)}")
    return lines
