"""Many frames at once: a source yields them, a job runs the model on each, and writers keep the results."""
