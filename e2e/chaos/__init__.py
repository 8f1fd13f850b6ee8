"""The soak behind `make chaos`: jobs flow while everything around them fails. See docs/reliability.md."""
