"""The dashboard: a ledger's runs, served live to a browser on this machine.

The server draws every page. `app` routes a request to a function in `pages`, which reads the reports' views,
and hands their blocks to a template. In the browser, `web/pages.js` fetches the page again every two seconds,
and changes only the parts that differ.
"""
