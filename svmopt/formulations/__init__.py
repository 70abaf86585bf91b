"""The CVXPY models, written to be read beside the textbook. Each module but `formulate` loads CVXPY."""
