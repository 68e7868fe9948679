"""Who serves a model, and what a reply cost by the list prices in `genai-prices`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Seller:
    """`provider` is LangChain's name for it, or `"local"`. `address` is a URL that was set."""

    provider: str = "unknown"
    model: str = "unknown"
    address: str | None = None
    settings: Mapping[str, float] = field(default_factory=dict)
    is_listed: bool = False
    """It is a real provider's client, so a price may be known."""

    def cost_of(self, model: str | None, used: Mapping[str, Any]) -> float | None:
        """In dollars. `model` is the one that the reply names, and `used` its `usage_metadata`."""
        if not self.is_listed:
            return None
        from genai_prices import Usage, calc_price

        given, made = (used.get(f"{way}_token_details") or {} for way in ("input", "output"))
        dearer = {
            "cache_write_1h_tokens": given.get("ephemeral_1h_input_tokens"),
            "input_audio_tokens": given.get("audio"),
            "output_audio_tokens": made.get("audio"),
        }
        cached = cached_tokens(used) | {name: count for name, count in dearer.items() if count}
        usage = Usage(
            input_tokens=used["input_tokens"], output_tokens=used["output_tokens"], **cached
        )
        # OpenAI's client serves many providers, which only their addresses tell apart.
        sellers: list[Any] = [{"provider_api_url": self.address}] if self.address else []
        for seller in (*sellers, {"provider_id": self.provider}):
            try:
                return float(calc_price(usage, model or self.model, **seller).total_price)
            except LookupError as unknown:
                if "find provider" not in str(unknown):
                    break
            except ValueError:  # the provider's counts contradict each other
                break
        return None

    def load_prices(self) -> None:
        """It takes a quarter of a second, which no call should have to wait for."""
        self.cost_of(None, {"input_tokens": 0, "output_tokens": 0})


def cached_tokens(used: Mapping[str, Any]) -> dict[str, int]:
    """The part of the input that the provider's prompt cache read, and wrote."""
    details = used.get("input_token_details") or {}
    kinds = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
    whole, *parts = (details.get(kind) or 0 for kind in kinds)
    counts = {
        "cache_read_tokens": details.get("cache_read") or 0,
        "cache_write_tokens": whole or sum(parts),
    }
    return {name: count for name, count in counts.items() if count}
