apiVersion: v1
kind: ConfigMap
metadata:
  name: runstone
data:
  runstone.toml: |
    [sandbox]
    backend = "bubblewrap"
    # A pod sees all of its node's cores, so the default would be too many.
    slots = 2
