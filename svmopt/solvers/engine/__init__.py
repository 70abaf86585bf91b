"""The tuned engine: it brings a hinge program close enough to its optimum for the finish to take over."""
