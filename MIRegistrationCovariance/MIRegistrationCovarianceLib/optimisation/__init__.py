"""Stage 3: local refinement of one pose, from coarse to fine."""
