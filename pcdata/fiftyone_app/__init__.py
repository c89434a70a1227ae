"""The dataset in FiftyOne: its database, its samples, the App and the plugin."""
