"""All of the doctor's I/O. Nothing here changes the cluster, and every wait has a limit."""
