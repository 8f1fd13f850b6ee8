"""The figures of a run, as pure functions of its History. docs/simulator.md defines each."""
