"""What follows from the measurements. No I/O and no clock: time is counted in samples."""
