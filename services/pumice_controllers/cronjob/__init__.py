"""The CronJob controller: `plan` decides, and `controller` carries it out."""
