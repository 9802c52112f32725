"""Workers: taking episodes from the queue, and saying what each worker can run."""
