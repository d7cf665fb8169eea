import json
import os
from pathlib import Path

from inversions import count_inversions

lists = json.loads(Path(os.environ["HARNESS_IN"], "lists.json").read_text())
Path(os.environ["HARNESS_OUT"], "counts.json").write_text(json.dumps([*map(count_inversions, lists)]))
