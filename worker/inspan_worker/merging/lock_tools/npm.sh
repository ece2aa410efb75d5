npm install --package-lock-only --ignore-scripts --no-audit --no-fund
