"""The crawler. An engine is a process that fetches the URLs of some shards of hosts, and stores nothing itself."""
