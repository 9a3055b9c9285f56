"""The only I/O: the API server, files, logs, Prometheus and the demo."""
