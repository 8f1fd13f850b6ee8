"""The HyperJob controller. It makes Jobs that are marked for dispatch; the dispatcher places them."""
