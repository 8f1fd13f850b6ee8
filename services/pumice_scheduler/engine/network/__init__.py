"""The network as HyperNodes describe it, and the choice of a domain in it."""
