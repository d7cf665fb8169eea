"""Evaluation: measuring programs, and telling a gain from noise.

An evaluation runs a task's steps once on one program, with one seed, and gives a `Measurement`. The search
asks for measurements through `evaluator.py`, and `pipeline.py` runs the steps.

| Stage | Modules |
|---|---|
| Ask for a measurement, here or on a cluster | `evaluator`, `slots`, `seeds`, `placement`, `cluster/` |
| Run the steps | `step_runner`, `pipeline`, `repository_steps`, `step_trees`, `step_retry` |
| Read what they give | `measurement`, `scorer_output`, `bench_output`, `step_output`, `output_folder` |
| Check a task before a run spends | `preflight`, `invalid_start`, `reach`, `profile`, `sampler` |
| Measure many times | `estimate`, `fresh_seeds`, `rounds`, `void_seeds`, `scored_candidate` |
| Tell a gain from noise | `paired_test`, `noise`, `significance`, `outliers`, `student_t` |
| Decide whether a candidate has failed | `failures`, `user_tests`, `costly_steps`, `elimination` |
| Run the falsifier's cases | `counterexamples`, `case_generator` |
| Keep an output that is the answer | `output_builds` |
"""
