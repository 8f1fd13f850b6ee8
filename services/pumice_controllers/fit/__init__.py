"""Where pods fit, node by node, for controllers that decide before a scheduler does. No I/O."""
