"""What "coincide" means for one term."""
