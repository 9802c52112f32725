"""Wrong verdicts on labelled real replies: Runstone's, through its API, beside each peer's."""
