"""What to change in a kernel's source, so that its shared arrays take fewer wavefronts."""
