"""Evaluating DocFace on a dataset, and pre-training its base model."""
