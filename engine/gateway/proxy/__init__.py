"""The recording gateway: a harness's calls pass through it in their provider's own protocol.

`server.py` shows the life of a call. A worker and `runstone run` differ only in their `CallStore`.
"""
