"""What the dashboard knows of the cluster. It is the same for every viewer: `sight` cuts it to their rights."""

from pumice_dashboard.cache.cluster import WATCHED, ClusterCache

__all__ = ["WATCHED", "ClusterCache"]
