"""Money, prices and the gate."""
