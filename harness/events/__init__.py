"""The events of a run: one typed stream that feeds the log, the live panel and the dashboard.

Events only inform. The ledger is the record, and no decision is made from an event.
"""
