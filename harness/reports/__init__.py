"""Reports: what the ledger holds, arranged for reading.

A report is made in three stages, each with a package of its own:

1. `views` reads typed facts from the ledger.
2. `layout` turns those facts into the blocks of a page, such as tables and notes.
3. `render` draws a page for a terminal, or as Markdown or HTML.

JSON and CSV need no layout, so `documents` makes their keys straight from views.

To add a table, write its query in `harness.ledger` (see `totals.fallbacks`), give the result to a view
(`ScopeView.fallbacks`), and make its block (`layout.failures.fallbacks_table`), which `layout.report` puts on
the page. Every format of page then draws it. Give it a key in `report_document` to have it in the JSON too.
"""
