"""Evidence about an answer: its programs' actual output, and whether its final answer matches the reference."""
