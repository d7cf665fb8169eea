"""OpenEvolve on a task that does next to nothing. Its settings are the defaults, but for whole rewrites."""

import os
import sys
from pathlib import Path

from openevolve.api import run_evolution
from openevolve.config import Config, LLMModelConfig

if __name__ == "__main__":
    model, iterations, width = sys.argv[1:]
    Path("program.py").write_text("VALUE = 0\n")
    Path("evaluator.py").write_text("def evaluate(path):\n    return {'combined_score': 1.0}\n")
    config = Config(diff_based_evolution=False)
    address = os.environ["OPENROUTER_BASE_URL"]
    key = os.environ["OPENROUTER_API_KEY"]
    config.llm.models = [LLMModelConfig(name=model, api_base=address, api_key=key)]
    config.llm.__post_init__()
    config.evaluator.parallel_evaluations = int(width)
    config.evaluator.cascade_evaluation = False
    run_evolution("program.py", "evaluator.py", config, int(iterations), "output", cleanup=False)
