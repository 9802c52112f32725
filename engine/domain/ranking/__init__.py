"""Leaderboards and comparisons: the ranking rules by version, and the statistics behind them."""
