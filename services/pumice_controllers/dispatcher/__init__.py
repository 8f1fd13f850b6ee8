"""Sends each job to one of several clusters, and carries its status back."""
