"""The admission webhook: defaults and validates objects as they are submitted."""
