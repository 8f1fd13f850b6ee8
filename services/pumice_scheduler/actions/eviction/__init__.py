"""The one search for victims that preempt, reclaim, gangpreempt and gangreclaim share."""
