"""What people decide about samples."""
