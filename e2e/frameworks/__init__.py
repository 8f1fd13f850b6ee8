"""Real training frameworks and clients, run against Pumice by `make test-frameworks`."""
