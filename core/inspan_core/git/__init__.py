"""Git: running it, the cache of each repository, bundles and commits."""
