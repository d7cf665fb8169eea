"""The dashboard: the reports, served live to a browser on this machine."""
