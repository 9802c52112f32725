"""What makes containers: Docker, or bubblewrap."""
