"""Fresh lists for each seed, and the falsifier's cases."""

import json
import os
import random
from pathlib import Path

draw = random.Random(os.environ["HARNESS_SEED"]).randrange
lists = [[draw(-spread, spread) for _ in range(size)] for size, spread in ((2000, 10**9), (1000, 20), (1, 5))]
lists += [[*map(int, case.split())] for case in json.loads(Path(os.environ["HARNESS_CASES"]).read_text())]
Path(os.environ["HARNESS_IN"], "lists.json").write_text(json.dumps(lists))
