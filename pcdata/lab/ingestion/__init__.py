"""Taking files into a dataset's store."""
