"""The finish: from any good answer to the exact split of the rows, and the one canonical optimum."""
