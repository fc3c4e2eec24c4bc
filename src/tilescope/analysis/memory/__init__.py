"""What one access costs: vector width, wavefronts and sectors."""
