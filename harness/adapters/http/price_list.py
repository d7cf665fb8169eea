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
    from genai_prices.types import ModelInfo, TieredPrices

_PER_THOUSAND = 1000
_SUFFIX_WITH_SAME_PRICE = re.compile(r"-(0|latest|customtools|preview(-\d\d-\d\d)?)$")
# These models run searches of their own, or bill for output that is not text.
_UNBOUNDED_NAME = re.compile(r"search|multi-agent")
_UNBOUNDED_PRICES = ("output_image_mtok", "output_audio_mtok", "output_video_mtok", "audio_hours")
_MEDIA_PRICES = ("input_audio_mtok", "input_image_mtok", "input_video_mtok")


@dataclass(frozen=True)
class ListedModel:
    """A model's entry in the price list."""

    info: "ModelInfo"

    def rates(self, *, at: datetime, prompt_tokens: int, has_media: bool) -> Rates:
        """Return the rates at that time, for a prompt of that size.

        With media, all input is priced as the dearest kind, since not every reply tells the kinds apart.
        """
        prices = vars(self.info.get_prices(at))

        def rate(name: str) -> Decimal:
            return _price_at_size(prices.get(name), prompt_tokens)

        input_rate = rate("input_mtok")
        if has_media:
            input_rate = max(input_rate, *map(rate, _MEDIA_PRICES))
        return Rates(
            input=input_rate / PER_MILLION,
            output=rate("output_mtok") / PER_MILLION,
            cache_read=(rate("cache_read_mtok") or input_rate) / PER_MILLION,
            cache_write=(rate("cache_write_mtok") or input_rate * CACHE_WRITE_MARKUP) / PER_MILLION,
            request=rate("requests_kcount") / _PER_THOUSAND,
            search=rate("web_searches_kcount") / _PER_THOUSAND,
        )


@lru_cache(maxsize=1000)
def look_up(vendor: str, model: str) -> ListedModel | None:
    """Find a model's entry. Returns None if it has none of its own, or if its cost cannot be bounded."""
    from genai_prices.data_snapshot import get_snapshot  # late, since it is slow to import

    try:
        _, info = get_snapshot().find_provider_model(model, None, vendor, None)
    except LookupError:
        return None
    # The list matches by prefix, which would give a dearer "-fast" or a new "-6" the plain model's price.
    matches_by_prefix = info.is_match(f"{model}-anything")
    if matches_by_prefix and not same_model(_without_suffix(model), _without_suffix(info.id)):
        return None
    prices = vars(info.get_prices(datetime.now().astimezone()))
    if _UNBOUNDED_NAME.search(model) or any(prices.get(name) for name in _UNBOUNDED_PRICES):
        return None
    if not prices.get("input_mtok") or not prices.get("output_mtok"):
        return None
    return ListedModel(info)


def _price_at_size(price: "Decimal | TieredPrices | None", prompt_tokens: int) -> Decimal:
    if price is None:
        return Decimal(0)
    if isinstance(price, Decimal):
        return price
    tiers_reached = [tier for tier in price.tiers if prompt_tokens > tier.start]
    return Decimal(tiers_reached[-1].price if tiers_reached else price.base)


def _without_suffix(model: str) -> str:
    return _SUFFIX_WITH_SAME_PRICE.sub("", model)
