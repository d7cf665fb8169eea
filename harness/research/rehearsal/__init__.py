"""Model-free stand-ins for the core roles, served over loopback HTTP."""
