"""Where the money went, and what it bought."""

from typing import cast, get_args

from harness.dashboard.frame import Choice
from harness.dashboard.rendering import Content
from harness.dashboard.run_state import describe_rate
from harness.dashboard.visit import Visit
from harness.ledger.totals import Grouping
from harness.reports.layout.charts import spend_chart
from harness.reports.layout.failures import failures_table, fallbacks_table, losses_table, waits_table
from harness.reports.layout.headline import money_fact
from harness.reports.layout.search import engineers_table, proposers_table, roles_table
from harness.reports.layout.spend import spend_table, unmetered_blocks
from harness.reports.page import Block, Fact, Facts
from harness.reports.phrases import percent, plus_unmetered
from harness.reports.views.contributions import role_contributions
from harness.spend.money import dollars

_MAX_BARS = 8


def page(visit: Visit) -> Content:
    report = visit.report
    grouping = cast(Grouping, visit.choice("by", get_args(Grouping), default="role"))
    spend = report.spend
    total = spend.total.cost
    groups = spend.by(grouping)

    facts = [money_fact(report), Fact("Rate", describe_rate(report))]
    if promotions := len(report.search.promotions):
        each_cost = dollars(-(-total // promotions))  # rounded up
        facts.append(Fact("Per promotion", plus_unmetered(each_cost, bool(spend.unmetered))))

    blocks: list[Block] = [spend_table(grouping, groups, simulated=report.rehearsal)] if groups else []
    blocks += unmetered_blocks(spend.unmetered)
    if report.search.statuses:
        # With no count of decisions, for which every answer of the run would have to be read.
        contributions = role_contributions(groups=report.search.groups, spend=spend, answers=())
        engineers = {engineer.name for engineer in report.engineers}
        others = {
            role: each
            for role, each in contributions.items()
            if (each.proposed or each.advised) and role not in engineers
        }
        blocks += [engineers_table(report.engineers), proposers_table(report.proposers)]
        blocks.append(roles_table(others))
    blocks += [losses_table(spend), waits_table(report.waits)]
    blocks += [fallbacks_table(report.fallbacks), failures_table(report.failures)]
    return Content(
        title="Money",
        template="money.html",
        scope=report.scope,
        tab="/money",
        values={
            "facts": Facts([fact for fact in facts if fact.text]),
            "chart": spend_chart(spend.over_time, cap=report.cap_limit) if spend.over_time else None,
            "grouping": grouping,
            "groupings": [
                Choice(each, visit.address_with(by=each), each == grouping) for each in get_args(Grouping)
            ],
            "bars": [
                (group.key, group.cost / total, dollars(group.cost), percent(group.cost, total))
                for group in groups[:_MAX_BARS]
                if group.cost
            ],
            "blocks": blocks,
        },
    )
