"""Questions about a problem and its optimum: cross-checks, audits, support vectors, the path in C."""
