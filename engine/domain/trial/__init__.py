"""A trial's pure rules, which its worker and an auditor's replay share."""
