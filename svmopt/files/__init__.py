"""Data files in, and saved models in and out."""
