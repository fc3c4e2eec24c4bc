"""The search for the shared layout with the fewest wavefronts."""
