"""The running node: receive, spool, analyse, write, deliver, expire.

Nothing is imported here, because the analysis process needs little of it.
Start with `server.running_node` and `worker.running_worker`.
"""
