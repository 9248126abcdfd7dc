"""Linear layers with far fewer parameters than their matrix has entries."""
