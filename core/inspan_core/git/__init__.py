"""Git: running it, the cache of each repository, bundles, commits, and pushing to GitHub."""
