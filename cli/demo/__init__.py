"""`runstone demo`: scripted models, a throwaway deployment, and the tour."""
