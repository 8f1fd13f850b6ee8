"""What the command line and the dashboard both show and do: jobs, queues, and why a job waits."""
