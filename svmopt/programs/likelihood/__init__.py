"""Softmax and logistic regression as one smooth program, with its first and second derivatives."""
