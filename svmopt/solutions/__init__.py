"""Frozen answers, each with its problem and its certificate."""
