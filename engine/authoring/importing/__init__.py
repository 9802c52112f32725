"""Making a challenge folder from a data set that is kept in another form."""
