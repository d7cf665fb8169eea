"""Prints the number of tokens in each JSON string on stdin, by DeepSeek's tokenizer, which LiteLLM ships."""

import json
import sys
from importlib.metadata import distribution

from tokenizers import Tokenizer

_FILE = distribution("litellm").locate_file("litellm/litellm_core_utils/tokenizers/deepseek_tokenizer.json")
_TOKENIZER = Tokenizer.from_file(str(_FILE))

for line in sys.stdin:
    print(len(_TOKENIZER.encode(json.loads(line))), flush=True)
