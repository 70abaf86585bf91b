"""The CVXPY models, written to be read beside the textbook. Importing one of these modules loads CVXPY."""
