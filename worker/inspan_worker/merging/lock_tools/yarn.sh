# Yarn 1 would rewrite a later Yarn's file in its own format, and it cannot lock without installing.
if grep -q '^__metadata:' yarn.lock; then
    test "$(yarn --version | cut -d. -f1)" -gt 1
    YARN_ENABLE_IMMUTABLE_INSTALLS=false YARN_ENABLE_SCRIPTS=false yarn install --mode=update-lockfile
else
    test "$(yarn --version | cut -d. -f1)" -eq 1
    yarn install --force --ignore-scripts --ignore-engines --non-interactive --modules-folder .inspan-modules
    rm -rf .inspan-modules
fi
