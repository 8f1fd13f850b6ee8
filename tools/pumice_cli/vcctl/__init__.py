"""`vcctl` and its stand-alone programs, with the flags, columns, messages and exit codes of Volcano's."""
