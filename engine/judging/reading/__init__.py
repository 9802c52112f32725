"""What a reply's answer is. Nothing here sees an expected value."""
