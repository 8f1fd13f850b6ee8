"""The VolcanoJob controller."""
