"""Evaluation: measuring programs, and telling a gain from noise.

An evaluation runs a task's steps once on one program, with one seed, and gives a `Measurement`.
`pipeline.py` runs the steps. Everything else asks for measurements through `evaluator.py`.
"""
