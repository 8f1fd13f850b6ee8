"""A cluster in memory and in virtual time, run by the services' own decision code."""
