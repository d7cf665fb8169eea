"""Evaluation: measuring programs, and telling a gain from noise."""
