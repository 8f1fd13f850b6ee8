"""What the engine knows of claims, volumes and their classes. The rules for them are in `plugins.volumes`."""
