"""`pumice simulate`: reads its input, runs the simulator, and words the figures for a terminal or a page."""
