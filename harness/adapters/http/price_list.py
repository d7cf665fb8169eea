"""Vendors' list prices, from the data that genai-prices bundles."""

import re
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING

from harness.adapters.model_names import same_model
from harness.spend.prices import CACHE_WRITE_MARKUP, PER_MILLION, Rates

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_SAME_PRICE = re.compile(r"-(0|latest|customtools|preview(-\d\d-\d\d)?)$")
# These run searches of their own, or bill for output that is not text.
_UNBOUNDED_NAME = re.compile(r"search|multi-agent")
_UNBOUNDED_KEYS = ("output_image_mtok", "output_audio_mtok", "output_video_mtok", "audio_hours")


@dataclass(frozen=True)
class Listed:
    info: "ModelInfo"

    def rates(self, at: datetime, prompt_tokens: int, media: bool) -> Rates:
        """With `media`, all input is priced as the dearest kind, since not every reply tells them apart."""
        prices = vars(self.info.get_prices(at))

        def rate(key: str) -> Decimal:
            if (price := prices.get(key)) is None or isinstance(price, Decimal):
                return price or Decimal(0)
            return Decimal([price.base, *(t.price for t in price.tiers if prompt_tokens > t.start)][-1])

        kinds = ("input", "input_audio", "input_image", "input_video") if media else ("input",)
        prompt = max(rate(f"{kind}_mtok") for kind in kinds)
        return Rates(
            input=prompt / PER_MILLION,
            output=rate("output_mtok") / PER_MILLION,
            cache_read=(rate("cache_read_mtok") or prompt) / PER_MILLION,
            cache_write=(rate("cache_write_mtok") or prompt * CACHE_WRITE_MARKUP) / PER_MILLION,
            request=rate("requests_kcount") / 1000,
            search=rate("web_searches_kcount") / 1000,
        )


@lru_cache(maxsize=1000)
def look_up(vendor: str, model: str) -> Listed | None:
    from genai_prices.data_snapshot import get_snapshot  # late, since it is slow to import

    try:
        info = get_snapshot().find_provider_model(model, None, vendor, None)[1]
    except LookupError:
        return None
    # The list matches by prefix, which would give a dearer "-fast" or a new "-6" the plain model's price.
    by_prefix = info.is_match(f"{model}-anything")
    if by_prefix and not same_model(_SAME_PRICE.sub("", model), _SAME_PRICE.sub("", info.id)):
        return None
    prices = vars(info.get_prices(datetime.now().astimezone()))
    if _UNBOUNDED_NAME.search(model) or any(prices.get(key) for key in _UNBOUNDED_KEYS):
        return None
    return Listed(info) if prices.get("input_mtok") and prices.get("output_mtok") else None
