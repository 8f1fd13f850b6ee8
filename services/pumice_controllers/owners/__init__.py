"""What CronJobs, JobFlows, VolcanoJobs and HyperJobs have in common: each makes Jobs, and records their fate."""
