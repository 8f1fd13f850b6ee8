"""What CronJobs, JobFlows and VolcanoJobs have in common: each makes Jobs, and records what became of them."""
