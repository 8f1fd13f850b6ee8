"""`pumice doctor`: `gathering` reads a cluster into facts, and `checks` judges them without I/O."""
