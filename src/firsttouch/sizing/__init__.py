"""How much to bet: sizes from probabilities, and weights across symbols."""

from firsttouch.sizing.bets import SIZE_RULES, bet_size

__all__ = ["SIZE_RULES", "bet_size"]
