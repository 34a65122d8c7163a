"""The crawler. An engine is a process that owns some shards of hosts, and keeps nothing that must last."""
