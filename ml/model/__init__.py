"""The network, its bundle, its runtimes, the scan and the scores."""
