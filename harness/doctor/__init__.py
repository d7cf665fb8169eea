"""Checking, at no cost, that this machine and a route table are ready."""
