# Unlike generate-lockfile, this moves no pin that still fits.
cargo update --workspace
