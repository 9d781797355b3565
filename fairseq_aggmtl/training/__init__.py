"""Loss, optimizer, schedule, and what is logged and kept during a run."""
