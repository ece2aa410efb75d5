"""How Redis is reached: its URL, its Sentinels, connections that follow a failover, and an ACL user's rights."""
