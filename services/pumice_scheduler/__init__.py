"""The scheduler: a pure engine, its actions and plugins, and the shell that feeds and obeys them."""
