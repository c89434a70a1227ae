"""The FiftyOne plugin. Each module of `operators` and `panels` is loaded without a list."""
