pnpm install --lockfile-only --ignore-scripts --no-frozen-lockfile --no-prefer-frozen-lockfile
