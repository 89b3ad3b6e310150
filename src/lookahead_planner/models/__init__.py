"""What was learned, and the file that holds it. Inference only."""
