"""The node agent: lends what online pods leave idle to offline pods, and takes it back."""
