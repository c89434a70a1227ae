"""Build labelled print/capture face datasets."""
