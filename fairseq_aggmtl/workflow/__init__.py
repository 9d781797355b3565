"""Running resumable steps, locally or on Slurm."""
