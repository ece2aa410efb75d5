"""What each kind of workstream has, and has its agents do. One file is one kind."""
